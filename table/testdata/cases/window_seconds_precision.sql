-- A time attribute of whole seconds, computed from text.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE lines (id INT, k STRING, v INT, written STRING, ts AS CAST(TO_TIMESTAMP(written) AS TIMESTAMP(0)), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv');
SELECT window_start, window_end, window_time, MAX(ts) AS latest FROM TUMBLE(TABLE lines, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY window_start, window_end, window_time;
