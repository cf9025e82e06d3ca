SET 'execution.runtime-mode' = 'batch';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT HASH_CODE(weight) a, HASH_CODE(CAST(weight AS FLOAT)) b, HASH_CODE(-CAST(price AS DECIMAL(38, 25))) c FROM products;
