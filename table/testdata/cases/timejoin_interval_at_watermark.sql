-- Rows exactly at the watermark and at the bounds.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE ticks (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT a.id, b.id AS later FROM ticks a LEFT JOIN ticks b ON a.k = b.k AND a.id <> b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '5' SECOND;
