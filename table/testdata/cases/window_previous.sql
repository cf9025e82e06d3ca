-- A join of each window with the one before.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
WITH w AS (SELECT window_start, window_end, SUM(amount) AS total FROM TUMBLE(TABLE orders, DESCRIPTOR(order_time), INTERVAL '20' MINUTE) GROUP BY window_start, window_end)
SELECT a.window_start, a.total - b.total AS growth FROM w a LEFT JOIN w b ON a.window_start = b.window_end;
