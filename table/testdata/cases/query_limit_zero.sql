SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING, order_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
(SELECT sku FROM products ORDER BY price DESC LIMIT 2) UNION ALL (SELECT sku FROM orders LIMIT 0);
