-- SELECT DISTINCT in windows, counted in the same windows.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>,
  items ARRAY<ROW<sku STRING, qty INT>>, click_time TIMESTAMP(3), WATERMARK FOR click_time AS click_time - INTERVAL '30' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT window_start, COUNT(*) AS users FROM (SELECT DISTINCT window_start, window_end, user_id FROM HOP(TABLE clicks, DESCRIPTOR(click_time), INTERVAL '5' MINUTE, INTERVAL '10' MINUTE)) GROUP BY window_start, window_end;
