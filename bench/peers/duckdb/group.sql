SET preserve_insertion_order = false;
CREATE TABLE facts AS SELECT group_${SIZE}_${TYPE} AS k, v FROM '${DATA}/facts.parquet';
.timer on
CREATE TABLE r AS SELECT k, sum(v)::BIGINT AS total, count(*) AS n FROM facts GROUP BY k;
.timer off
CREATE MACRO digest(text) AS (md5_number(text) & 4294967295::UHUGEINT)::BIGINT;
COPY (SELECT count(*), sum(digest(concat_ws(',', k, total, n))) FROM r) TO 'result.txt' (HEADER false);
