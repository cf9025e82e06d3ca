-- Windows of unnested rows.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>,
  items ARRAY<ROW<sku STRING, qty INT>>, click_time TIMESTAMP(3), WATERMARK FOR click_time AS click_time - INTERVAL '30' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
CREATE VIEW tagged AS SELECT click_time, tag FROM clicks, UNNEST(tags) AS t(tag);
SELECT window_start, tag, COUNT(*) AS n FROM TUMBLE(TABLE tagged, DESCRIPTOR(click_time), INTERVAL '15' MINUTE) GROUP BY window_start, window_end, tag;
