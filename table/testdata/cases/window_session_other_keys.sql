-- Sessions grouped by more than their partition.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>,
  items ARRAY<ROW<sku STRING, qty INT>>, click_time TIMESTAMP(3), WATERMARK FOR click_time AS click_time - INTERVAL '30' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT window_start, window_end, user_id, action, COUNT(*) AS n FROM SESSION(TABLE clicks PARTITION BY user_id, DESCRIPTOR(click_time), INTERVAL '5' MINUTE) GROUP BY window_start, window_end, user_id, action;
