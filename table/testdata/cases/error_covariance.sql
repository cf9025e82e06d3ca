SET 'execution.runtime-mode' = 'batch';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT COVAR_POP(temp, humidity) a, COVAR_SAMP(temp, humidity) b, REGR_COUNT(temp, humidity) c FROM sensors;
