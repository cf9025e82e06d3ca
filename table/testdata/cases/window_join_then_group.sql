-- A window join, aggregated in the same windows.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>,
  items ARRAY<ROW<sku STRING, qty INT>>, click_time TIMESTAMP(3), WATERMARK FOR click_time AS click_time - INTERVAL '30' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT o.window_start, COUNT(*) AS n, COUNT(DISTINCT c.click_id) AS seen
FROM (SELECT * FROM HOP(TABLE orders, DESCRIPTOR(order_time), INTERVAL '5' MINUTE, INTERVAL '10' MINUTE)) o LEFT JOIN (SELECT * FROM HOP(TABLE clicks, DESCRIPTOR(click_time), INTERVAL '5' MINUTE, INTERVAL '10' MINUTE)) c
  ON o.customer_id = c.user_id AND o.window_start = c.window_start AND o.window_end = c.window_end GROUP BY o.window_start, o.window_end;
