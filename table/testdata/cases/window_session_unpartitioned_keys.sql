-- Sessions of all rows, grouped by a key.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_start, window_end, sensor, COUNT(*) AS n FROM SESSION(TABLE sensors, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY window_start, window_end, sensor;
