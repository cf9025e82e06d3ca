SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING, order_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT c.name, t.n FROM customers c LEFT JOIN (SELECT customer_id, COUNT(*) n, 1 k FROM orders GROUP BY customer_id) t ON c.customer_id = t.customer_id AND c.tier = 'gold' WHERE t.k IS NULL OR t.n > 3;
