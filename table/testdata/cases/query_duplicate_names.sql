SET 'execution.runtime-mode' = 'batch';
CREATE TEMPORARY VIEW t AS SELECT * FROM (VALUES (0,1,1),(1,1,2),(2,3,2),(3,3,0),(3,4,CAST(NULL AS INT))) v(a,b,c);
SELECT a, a, a + 1, b AS a0, t.* FROM t;
