-- Distinct and collecting aggregates in a sliding range.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT order_id, COUNT(DISTINCT sku) OVER w AS skus, COLLECT(status) OVER w AS statuses, LISTAGG(sku) OVER w AS list, STDDEV_POP(amount) OVER w AS spread
FROM orders WINDOW w AS (ORDER BY order_time RANGE BETWEEN INTERVAL '10' MINUTE PRECEDING AND CURRENT ROW);
