-- The older group windows over instants.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.local-time-zone' = 'America/New_York';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT TUMBLE_START(ts, INTERVAL '12' HOUR) AS s, TUMBLE_END(ts, INTERVAL '12' HOUR) AS e, TUMBLE_ROWTIME(ts, INTERVAL '12' HOUR) AS r, COUNT(*) AS n FROM trips GROUP BY TUMBLE(ts, INTERVAL '12' HOUR);
