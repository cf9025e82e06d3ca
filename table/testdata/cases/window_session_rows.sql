-- Sessions with no aggregation.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT sensor, ts, window_start, window_end, window_time FROM SESSION(TABLE sensors PARTITION BY sensor, DESCRIPTOR(ts), INTERVAL '20' SECOND);
