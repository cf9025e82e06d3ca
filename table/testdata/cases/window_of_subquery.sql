-- A window function over a subquery, with time arithmetic in the keys.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_start, EXTRACT(MINUTE FROM window_end) AS m, COUNT(*) AS n, MAX(order_time) AS latest
FROM TABLE(TUMBLE((SELECT order_time FROM orders WHERE qty > 0), DESCRIPTOR(order_time), INTERVAL '30' MINUTE)) GROUP BY window_start, window_end HAVING COUNT(*) > 1;
