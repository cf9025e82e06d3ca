CREATE TABLE facts AS SELECT ${KEY} AS k, payload AS v FROM '${DATA}/x.parquet';
.timer on
CREATE TABLE r AS FROM facts ORDER BY k;
.timer off
CREATE MACRO digest(text) AS (md5_number(text) & 4294967295::UHUGEINT)::BIGINT;
-- Only the key goes with the position, because equal keys may come in any order.
COPY (SELECT count(*), sum(digest(concat_ws(',', k, v)) + digest(concat_ws(',', k, rowid))) FROM r) TO 'result.txt' (HEADER false);
