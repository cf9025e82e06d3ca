-- Sessions from LAG and a running sum, then their first and last rows.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>,
  items ARRAY<ROW<sku STRING, qty INT>>, click_time TIMESTAMP(3), WATERMARK FOR click_time AS click_time - INTERVAL '30' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
WITH gaps AS (SELECT *, LAG(click_time) OVER (PARTITION BY user_id ORDER BY click_time) AS previous FROM clicks),
numbered AS (SELECT *, SUM(CASE WHEN TIMESTAMPDIFF(MINUTE, previous, click_time) < 5 THEN 0 ELSE 1 END) OVER (PARTITION BY user_id ORDER BY click_time) AS visit FROM gaps)
SELECT user_id, visit, FIRST_VALUE(action) AS opened, LAST_VALUE(action) AS closed FROM numbered GROUP BY user_id, visit;
