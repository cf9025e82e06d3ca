-- Rows exactly at the watermark and at the bounds.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE ticks (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_start, window_end, k, COUNT(*) AS n, LISTAGG(CAST(id AS STRING)) AS ids FROM TUMBLE(TABLE ticks, DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY window_start, window_end, k;
