-- Rows with one time are taken as they came.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE beats (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT id, SUM(v) OVER w AS s, FIRST_VALUE(v) OVER w AS f, LAST_VALUE(v) OVER w AS l FROM beats WINDOW w AS (PARTITION BY k ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW);
