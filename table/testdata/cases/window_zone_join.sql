-- A window join of aggregates in a zone east of Greenwich.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.local-time-zone' = 'Australia/Sydney';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
WITH w AS (SELECT window_start, window_end, city, COUNT(*) AS n FROM TUMBLE(TABLE trips, DESCRIPTOR(ts), INTERVAL '6' HOUR) GROUP BY window_start, window_end, city)
SELECT a.window_start, a.n AS ams, b.n AS ber FROM (SELECT * FROM w WHERE city = 'ams') a LEFT JOIN (SELECT * FROM w WHERE city = 'ber') b ON a.window_start = b.window_start AND a.window_end = b.window_end;
