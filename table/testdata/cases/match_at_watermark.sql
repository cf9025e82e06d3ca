-- Rows exactly at the watermark.
SET 'execution.runtime-mode' = 'streaming';
SET 'pipeline.auto-watermark-interval' = '3650000 d';
CREATE TABLE ticks (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/ticks.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT * FROM ticks MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES A.id AS a, B.id AS b PATTERN (A B) DEFINE B AS B.v >= A.v);
