SET 'execution.runtime-mode' = 'batch';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT IF(price > 10, price, 0.555) d, IF(price > 10, 1, weight) e, IF(price > 10, 1, 2.5) f, IFNULL(CAST(NULL AS INT), price) g FROM products;
