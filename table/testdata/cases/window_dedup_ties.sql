-- Window deduplication with tied times.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE beats (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT f.id AS first_id, l.id AS last_id FROM
 (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ts) AS n FROM TUMBLE(TABLE beats, DESCRIPTOR(ts), INTERVAL '5' SECOND)) WHERE n = 1) f JOIN
 (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ts DESC) AS n FROM TUMBLE(TABLE beats, DESCRIPTOR(ts), INTERVAL '5' SECOND)) WHERE n = 1) l
 ON f.window_start = l.window_start AND f.window_end = l.window_end;
