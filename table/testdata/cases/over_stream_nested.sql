-- OVER of OVER with other keys, then a window.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE beats (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
WITH a AS (SELECT *, SUM(v) OVER (PARTITION BY k ORDER BY ts) AS s FROM beats), b AS (SELECT ts, MAX(s) OVER (ORDER BY ts) AS m FROM a)
SELECT window_start, SUM(m) AS total FROM TUMBLE(TABLE b, DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY window_start, window_end;
