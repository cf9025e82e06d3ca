-- A time attribute from a nested field, in a table of sequences.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE numbers (n BIGINT, ts AS TO_TIMESTAMP_LTZ(n * 700, 3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '-20', 'fields.n.end' = '60');
SELECT window_start, window_end, SUM(n) AS s FROM HOP(TABLE numbers, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND) GROUP BY window_start, window_end;
