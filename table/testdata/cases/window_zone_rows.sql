-- The columns that a window adds to instants.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.local-time-zone' = 'Europe/Berlin';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT * FROM TUMBLE(TABLE trips, DESCRIPTOR(ts), INTERVAL '2' HOUR);
