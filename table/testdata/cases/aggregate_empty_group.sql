SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING, order_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT COUNT(*) n, SUM(1) o, AVG(amount * qty) p, SUM(CASE WHEN qty > 1 THEN 1.5 ELSE 0 END) / COUNT(*) q, ROUND(AVG(amount), 2) r FROM orders GROUP BY ();
