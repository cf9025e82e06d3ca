-- Hopping windows in a zone of half hours.
SET 'execution.runtime-mode' = 'streaming';
SET 'pipeline.auto-watermark-interval' = '3650000 d';
SET 'table.local-time-zone' = 'Asia/Kolkata';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_start, window_end, city, SUM(fare) AS fares FROM HOP(TABLE trips, DESCRIPTOR(ts), INTERVAL '6' HOUR, INTERVAL '1' DAY) GROUP BY window_start, window_end, city;
