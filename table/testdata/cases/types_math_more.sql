SET 'execution.runtime-mode' = 'batch';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT COT(weight) a, SINH(weight) b, ATAN2(weight, 2) c, DEGREES(price) d, LN(price) e, EXP(weight) f, SQRT(-price) g, PI() h, E() i, weight / 0 j, -price k, CEILING(weight) l, ROUND(price) m, TRUNCATE(weight) n FROM products;
