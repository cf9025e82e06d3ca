-- NOT IN an updating subquery.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE prices (sku STRING, shelf STRING, price DECIMAL(7, 2), changed TIMESTAMP(3), PRIMARY KEY (sku) NOT ENFORCED)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT sku FROM products WHERE sku NOT IN (SELECT sku FROM prices WHERE price > 30);
