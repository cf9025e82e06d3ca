SET 'execution.runtime-mode' = 'batch';
CREATE TEMPORARY VIEW t AS SELECT * FROM (VALUES (0,1,1),(1,1,2),(2,3,2),(3,3,0),(3,4,CAST(NULL AS INT))) v(a,b,c);
SELECT x FROM (SELECT COLLECT(b) m FROM t), UNNEST(m) q(x);
