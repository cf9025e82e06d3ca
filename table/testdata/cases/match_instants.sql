-- A pattern over instants, in a zone.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.local-time-zone' = 'Europe/Berlin';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT * FROM trips MATCH_RECOGNIZE (PARTITION BY city ORDER BY ts MEASURES A.ts AS started, MATCH_ROWTIME(ts) AS ended, TIMESTAMPDIFF(MINUTE, A.ts, C.ts) AS minutes
AFTER MATCH SKIP PAST LAST ROW PATTERN (A B*? C) WITHIN INTERVAL '8' HOUR DEFINE A AS A.fare < 10, C AS C.fare > A.fare);
