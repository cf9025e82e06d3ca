SET 'execution.runtime-mode' = 'batch';
CREATE TEMPORARY VIEW e AS SELECT k, CAST('2024-01-01 00:' || m || ':00' AS TIMESTAMP(3)) AS ts FROM (VALUES ('x','01'),('x','06'),('x','12'),('y','09'),('y',CAST(NULL AS STRING))) v(k,m);
SELECT window_start, COUNT(*) n FROM TABLE(TUMBLE(TABLE e, DESCRIPTOR(ts), INTERVAL '10' MINUTE)) GROUP BY window_start, window_end;
