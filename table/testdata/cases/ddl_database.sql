SET 'execution.runtime-mode' = 'batch';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE DATABASE shop;
USE shop;
CREATE TEMPORARY VIEW v (a, b) AS SELECT sku, price FROM default_catalog.default_database.products;
SELECT * FROM shop.v;
