-- Tied rows stay as they came.
SET 'execution.runtime-mode' = 'streaming';
-- ordered
CREATE TABLE beats (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT id, ts FROM beats ORDER BY ts;
