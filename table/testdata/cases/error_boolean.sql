SET 'execution.runtime-mode' = 'batch';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT sensor, EVERY(healthy) a, SOME(healthy) b FROM sensors GROUP BY sensor;
