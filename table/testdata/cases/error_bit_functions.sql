SET 'execution.runtime-mode' = 'batch';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT BITAND(humidity, 6) a, BITOR(humidity, 6) b, BITXOR(humidity, 6) c, BITNOT(humidity) d FROM sensors;
