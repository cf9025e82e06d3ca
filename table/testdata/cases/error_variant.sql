SET 'execution.runtime-mode' = 'batch';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, url STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>, items ARRAY<ROW<sku STRING, qty INT>>, payload STRING, click_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT CAST(TRY_PARSE_JSON(payload) AS STRING) IS NULL a FROM clicks;
