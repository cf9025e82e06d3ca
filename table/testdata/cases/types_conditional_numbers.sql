SET 'execution.runtime-mode' = 'batch';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT sku, COALESCE(price, CAST(weight AS FLOAT)) a, COALESCE(weight, price) b, IFNULL(price, 0) c, NULLIF(price, 18.5) e, CASE WHEN price > 10 THEN 1 ELSE weight END f, COALESCE(CAST(weight AS FLOAT), price) g, CASE WHEN price > 10 THEN price ELSE CAST(weight AS FLOAT) END h FROM products;
