SET 'execution.runtime-mode' = 'batch';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, url STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>, items ARRAY<ROW<sku STRING, qty INT>>, payload STRING, click_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT CAST(tags AS STRING) a, CAST(device AS STRING) b, CAST(items AS STRING) c, CAST(click_time AS STRING) d, CAST(click_time AS TIME) e, CAST(click_time AS TIMESTAMP(0)) f, CAST(action AS CHAR(4)) g, CAST(action AS VARCHAR(2)) h, CAST(action AS BINARY(4)) i FROM clicks;
