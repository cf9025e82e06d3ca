-- Retractable statistics and percentiles.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT VAR_POP(t) AS v, STDDEV_SAMP(t) AS s, PERCENTILE(t, 0.5) AS p, AVG(t) AS a FROM (SELECT SUM(temp) AS t FROM sensors GROUP BY sensor, healthy);
