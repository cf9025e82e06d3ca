SET 'execution.runtime-mode' = 'batch';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT sensor, MIN(healthy) a, MAX(ts) b, AVG(humidity) d, STDDEV(temp) e, VARIANCE(humidity) f, SUM(DISTINCT humidity) g, AVG(DISTINCT temp) h FROM sensors GROUP BY sensor;
