-- The first row of a key may be exactly at the watermark.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE ticks (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY v, k ORDER BY ts) AS n FROM ticks) WHERE n = 1;
