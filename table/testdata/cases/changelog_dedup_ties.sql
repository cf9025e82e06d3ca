-- Of tied times, the first row is the first to come and the last is the last.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE beats (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT 'first' AS which, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) AS n FROM beats) WHERE n = 1
UNION ALL SELECT 'last', id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k, v > 4 ORDER BY ts DESC) AS n FROM beats WHERE id < 18) WHERE n = 1;
