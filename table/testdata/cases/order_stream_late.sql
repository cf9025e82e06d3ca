-- Late rows are dropped from a sort.
SET 'execution.runtime-mode' = 'streaming';
-- ordered
CREATE TABLE stragglers (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/stragglers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT id, ts FROM stragglers ORDER BY ts;
