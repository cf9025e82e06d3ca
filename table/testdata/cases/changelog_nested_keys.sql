-- Rows and arrays as keys, and maps as values.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>,
  items ARRAY<ROW<sku STRING, qty INT>>, click_time TIMESTAMP(3), WATERMARK FOR click_time AS click_time - INTERVAL '30' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT device, tags, COUNT(*) AS n, COUNT(DISTINCT attrs['lang']) AS langs FROM clicks GROUP BY device, tags;
