SET 'execution.runtime-mode' = 'batch';
CREATE TEMPORARY VIEW t AS SELECT * FROM (VALUES (0,1,1),(1,1,2),(2,3,2),(3,3,0),(3,4,CAST(NULL AS INT))) v(a,b,c);
CREATE TEMPORARY VIEW u AS SELECT * FROM (VALUES (1,10),(3,30),(7,70)) v(a,d);
SELECT u.*, a FROM t LEFT JOIN u USING (a);
