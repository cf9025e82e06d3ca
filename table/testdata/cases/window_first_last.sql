-- Aggregates that follow the order of the file.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_start, sensor, FIRST_VALUE(temp) AS o, MAX(temp) AS h, MIN(temp) AS l, LAST_VALUE(temp) AS c, ARRAY_AGG(humidity) AS hs FROM TUMBLE(TABLE sensors, DESCRIPTOR(ts), INTERVAL '2' MINUTE) GROUP BY window_start, window_end, sensor;
