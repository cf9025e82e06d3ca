-- Peers share a frame, and NULL sorts first.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT order_id, COUNT(*) OVER w AS n, SUM(amount) OVER w AS total FROM orders WINDOW w AS (PARTITION BY currency ORDER BY qty RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW);
