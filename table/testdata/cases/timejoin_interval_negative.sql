-- An interval that lies wholly before, then windows of padded rows.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE beats (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE VIEW pairs AS SELECT b.ts, a.id FROM beats a RIGHT JOIN beats b ON a.k = b.k AND a.ts BETWEEN b.ts - INTERVAL '10' SECOND AND b.ts - INTERVAL '5' SECOND;
SELECT window_start, COUNT(*) AS n, COUNT(id) AS matched FROM TUMBLE(TABLE pairs, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY window_start, window_end;
