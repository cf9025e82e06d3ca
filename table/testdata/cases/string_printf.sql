SET 'execution.runtime-mode' = 'batch';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT PRINTF('%s: %8.2f %05d', sku, weight, CAST(price AS INT)) a, URL_ENCODE(title) b, UNHEX('41') c, TO_BASE64(title) d, title NOT SIMILAR TO '[A-G]%' e, POSITION('e' IN title FROM 3) f FROM products;
