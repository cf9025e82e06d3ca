-- An interval join of instants, with TIMESTAMPADD.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.local-time-zone' = 'Europe/Berlin';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT a.id, b.id AS later, b.ts FROM trips a JOIN trips b ON a.city = b.city AND b.ts > a.ts AND b.ts <= TIMESTAMPADD(HOUR, 1, a.ts);
