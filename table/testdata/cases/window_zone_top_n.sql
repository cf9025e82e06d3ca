-- Window Top-N in a zone west of Greenwich.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.local-time-zone' = 'America/Sao_Paulo';
CREATE TABLE trips (id INT, city STRING, fare INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/trips.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT id, window_start, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY fare DESC, id) AS n FROM TUMBLE(TABLE trips, DESCRIPTOR(ts), INTERVAL '12' HOUR)) WHERE n <= 2;
