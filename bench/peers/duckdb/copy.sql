SET preserve_insertion_order = false;
COPY (FROM '${DATA}') TO 'copy.parquet';
