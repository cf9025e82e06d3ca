SET 'execution.runtime-mode' = 'batch';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT TYPEOF(COALESCE(price, CAST(weight AS FLOAT))) a, TYPEOF(COALESCE(CAST(weight AS FLOAT), 1.5)) b, TYPEOF(price * CAST(weight AS FLOAT)) c FROM products;
