-- A version counts from exactly its time.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE beats (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE VIEW latest AS SELECT k, v, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM beats) WHERE n = 1;
SELECT a.id, l.v FROM beats a JOIN latest FOR SYSTEM_TIME AS OF a.ts l ON a.k = l.k;
