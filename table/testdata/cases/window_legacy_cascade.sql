-- The older windows, cascaded.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE sensors (sensor STRING, temp DOUBLE, humidity INT, healthy BOOLEAN, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/sensors.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT TUMBLE_END(t, INTERVAL '2' MINUTE) AS e, MAX(n) AS most FROM (SELECT HOP_ROWTIME(ts, INTERVAL '20' SECOND, INTERVAL '50' SECOND) AS t, COUNT(*) AS n FROM sensors GROUP BY HOP(ts, INTERVAL '20' SECOND, INTERVAL '50' SECOND), sensor) GROUP BY TUMBLE(t, INTERVAL '2' MINUTE);
