SET 'execution.runtime-mode' = 'batch';
CREATE TEMPORARY VIEW u AS SELECT * FROM (VALUES (1,10),(3,30),(7,70)) v(a,d);
SELECT a FROM u UNION ALL SELECT '5';
