-- Top-N of Top-N, with nested values.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>,
  items ARRAY<ROW<sku STRING, qty INT>>, click_time TIMESTAMP(3), WATERMARK FOR click_time AS click_time - INTERVAL '30' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT click_id, device, tags, attrs FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY click_id DESC) AS m FROM
 (SELECT *, ROW_NUMBER() OVER (PARTITION BY user_id ORDER BY device.width DESC NULLS LAST, click_id) AS n FROM clicks) WHERE n < 3) WHERE m <= 5;
