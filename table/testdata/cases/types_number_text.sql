SET 'execution.runtime-mode' = 'batch';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT CAST(weight * 1e7 AS STRING) a, CAST(weight / 1e4 AS STRING) b, CAST(CAST(weight AS FLOAT) AS STRING) c, BIN(CAST(price AS INT)) d, HEX(CAST(price AS INT)) e, TRUNCATE(price, 1) f, ROUND(price, -1) g, CEIL(price) h, SIGN(price) i, MOD(price, 4) j, ROUND(weight, 1) k, POWER(price, 2) l, LOG(2, price) m, price / 3 n, 7 / price o FROM products;
