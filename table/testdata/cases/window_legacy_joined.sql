-- The older windows, joined by their bounds, with an interval on their time.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT o.order_id, m.top FROM orders o JOIN (SELECT MAX(amount) AS top, TUMBLE_ROWTIME(order_time, INTERVAL '10' MINUTE) AS t FROM orders GROUP BY TUMBLE(order_time, INTERVAL '10' MINUTE)) m
ON o.amount = m.top WHERE o.order_time BETWEEN m.t - INTERVAL '10' MINUTE AND m.t;
