-- Cumulating days, west of Greenwich.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.local-time-zone' = 'America/Los_Angeles';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_start, window_end, window_time, COUNT(DISTINCT city) AS cities, SUM(fare) AS fares FROM CUMULATE(TABLE trips, DESCRIPTOR(ts), INTERVAL '8' HOUR, INTERVAL '1' DAY) GROUP BY window_start, window_end, window_time;
