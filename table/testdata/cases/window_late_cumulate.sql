-- A late row counts in the later steps.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE stragglers (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/stragglers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_start, window_end, k, COUNT(*) AS n FROM CUMULATE(TABLE stragglers, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '20' SECOND) GROUP BY window_start, window_end, k;
