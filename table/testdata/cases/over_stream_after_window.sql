-- A moving average of windows.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT sensor, window_time, AVG(n * 1.0) OVER (PARTITION BY sensor ORDER BY window_time ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS mean
FROM (SELECT sensor, window_time, COUNT(*) AS n FROM TUMBLE(TABLE sensors, DESCRIPTOR(ts), INTERVAL '30' SECOND) GROUP BY sensor, window_start, window_end, window_time);
