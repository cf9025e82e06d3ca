SET 'execution.runtime-mode' = 'batch';
CREATE TEMPORARY VIEW u AS SELECT * FROM (VALUES (1,10),(3,30),(7,70)) v(a,d);
SELECT r.x, (r).y, ARRAY[r][1].x, CAST(a AS BIGINT) FROM (SELECT a, CAST(ROW(a, d) AS ROW<x INT, y INT>) r FROM u);
