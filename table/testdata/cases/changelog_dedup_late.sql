-- The first row of a key may be late.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE stragglers (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/stragglers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY v, k ORDER BY ts) AS n FROM stragglers) WHERE n = 1;
