-- A full interval join with open bounds.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>,
  items ARRAY<ROW<sku STRING, qty INT>>, click_time TIMESTAMP(3), WATERMARK FOR click_time AS click_time - INTERVAL '30' SECOND)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT o.order_id, c.click_id FROM orders o FULL JOIN clicks c ON o.customer_id = c.user_id AND c.click_time > o.order_time - INTERVAL '5' MINUTE AND c.click_time < o.order_time AND c.action <> 'view';
