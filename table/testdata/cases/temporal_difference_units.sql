SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING, order_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT order_id, EXTRACT(DAY FROM (order_time - TIMESTAMP '2024-02-20 00:00:00') DAY TO SECOND) a, (order_time - TIMESTAMP '2024-02-29 23:00:00') MINUTE > INTERVAL '45' MINUTE b FROM orders;
