-- Describes a Parquet file, or a folder of parts in name order: a hash of the exact columns, and for each
-- floating-point column a sum in which that hash weighs each value.
SET VARIABLE files = (SELECT list(file ORDER BY file) FROM glob(['${DATA}.parquet', '${DATA}/part*']));
COPY (
  SELECT count(*), sum(h), printf('%.10g', fsum(COLUMNS('^(nothing|${FLOATS})$') * (1 + h % 7)))
  FROM (
    SELECT *, hash(concat_ws('|', ${EXACT})) AS h, 0.0 AS "nothing"
    FROM (SELECT *, row_number() OVER () AS position FROM read_parquet(getvariable('files')))
  )
) TO 'result.txt' (HEADER false);
