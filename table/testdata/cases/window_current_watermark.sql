-- Rows that are behind the watermark.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE stragglers (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/stragglers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT id FROM stragglers WHERE CURRENT_WATERMARK(ts) IS NULL OR ts > CURRENT_WATERMARK(ts);
