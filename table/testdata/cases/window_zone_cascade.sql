-- Days of hours, in a zone.
SET 'execution.runtime-mode' = 'streaming';
SET 'pipeline.auto-watermark-interval' = '3650000 d';
SET 'table.local-time-zone' = 'Asia/Shanghai';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE VIEW hourly AS SELECT window_time AS t, city, SUM(fare) AS fares FROM TUMBLE(TABLE trips, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start, window_end, window_time, city;
SELECT window_start, window_end, MAX(fares) AS best, COUNT(*) AS n FROM TUMBLE(TABLE hourly, DESCRIPTOR(t), INTERVAL '1' DAY) GROUP BY window_start, window_end;
