SET preserve_insertion_order = false;
CREATE TABLE facts AS SELECT join_${SIZE}_${TYPE} AS k, v FROM '${DATA}/facts.parquet';
CREATE TABLE dimension AS SELECT key_${TYPE} AS k, w FROM '${DATA}/${SIZE}.parquet';
.timer on
CREATE TABLE r AS SELECT k, v, w FROM facts JOIN dimension USING (k);
.timer off
CREATE MACRO digest(text) AS (md5_number(text) & 4294967295::UHUGEINT)::BIGINT;
COPY (SELECT count(*), sum(digest(concat_ws(',', k, v, w))) FROM r) TO 'result.txt' (HEADER false);
