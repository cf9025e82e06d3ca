SET preserve_insertion_order = ${ORDERED};
COPY (WITH x AS (FROM '${DATA}') ${QUERY}) TO 'result.parquet';
