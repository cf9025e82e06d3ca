-- Sessions of instants.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.local-time-zone' = 'Asia/Tokyo';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_start, window_end, city, COUNT(*) AS n FROM SESSION(TABLE trips PARTITION BY city, DESCRIPTOR(ts), INTERVAL '3' HOUR) GROUP BY window_start, window_end, city;
