-- The keys with the highest count of each window.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
WITH counts AS (SELECT window_start, window_end, sku, COUNT(*) AS n FROM HOP(TABLE orders, DESCRIPTOR(order_time), INTERVAL '15' MINUTE, INTERVAL '30' MINUTE) GROUP BY window_start, window_end, sku)
SELECT c.window_end, c.sku, c.n FROM counts c JOIN (SELECT window_start, window_end, MAX(n) AS most FROM counts GROUP BY window_start, window_end) m ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.n >= m.most;
