-- A filter above sessions does not change them.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_start, window_end, sensor, COUNT(*) AS n FROM SESSION(TABLE sensors PARTITION BY sensor, DESCRIPTOR(ts), INTERVAL '30' SECOND) WHERE humidity > 50 GROUP BY window_start, window_end, sensor;
