SET 'execution.runtime-mode' = 'batch';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT CAST(healthy AS INT) a, CAST(humidity AS BOOLEAN) b, CAST(healthy AS STRING) c, healthy IS NOT TRUE d, healthy IS UNKNOWN e, CAST(temp AS TINYINT) f, CAST(temp AS DECIMAL(4, 1)) g, humidity BETWEEN SYMMETRIC 70 AND 50 h, CAST(humidity * 10 AS TINYINT) i FROM sensors;
