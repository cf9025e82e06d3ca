-- Rows exactly at the watermark, in a bounded range.
SET 'execution.runtime-mode' = 'streaming';
SET 'pipeline.auto-watermark-interval' = '3650000 d';
CREATE TABLE ticks (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY ts RANGE BETWEEN INTERVAL '5' SECOND PRECEDING AND CURRENT ROW) AS s FROM ticks;
