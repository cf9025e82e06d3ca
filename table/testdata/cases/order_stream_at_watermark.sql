-- Sorting rows that are exactly at the watermark.
SET 'execution.runtime-mode' = 'streaming';
SET 'pipeline.auto-watermark-interval' = '3650000 d';
-- ordered
CREATE TABLE ticks (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT id, ts FROM ticks ORDER BY ts, id DESC;
