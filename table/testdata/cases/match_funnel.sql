-- A funnel with nested columns.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>,
  items ARRAY<ROW<sku STRING, qty INT>>, click_time TIMESTAMP(3), WATERMARK FOR click_time AS click_time - INTERVAL '30' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT * FROM clicks MATCH_RECOGNIZE (PARTITION BY user_id ORDER BY click_time MEASURES S.click_id AS s, B.tags AS tags, B.device AS device, COUNT(X.click_id) AS steps
ONE ROW PER MATCH AFTER MATCH SKIP TO LAST B PATTERN (S X* B) DEFINE S AS S.action IN ('search', 'view'), X AS X.action <> 'buy', B AS B.action = 'buy');
