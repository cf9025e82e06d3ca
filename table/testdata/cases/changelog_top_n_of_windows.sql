-- Top-N over all windows.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY sensor ORDER BY n DESC, window_end) AS r FROM (SELECT sensor, window_end, COUNT(*) AS n FROM HOP(TABLE sensors, DESCRIPTOR(ts), INTERVAL '30' SECOND, INTERVAL '1' MINUTE) GROUP BY sensor, window_start, window_end)) WHERE r <= 2;
