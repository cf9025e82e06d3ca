-- CUBE in cumulating windows.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT window_end, currency, status, GROUPING(currency, status) AS g, SUM(amount) AS total FROM CUMULATE(TABLE orders, DESCRIPTOR(order_time), INTERVAL '1' HOUR, INTERVAL '2' HOUR) GROUP BY window_start, window_end, CUBE (currency, status);
