SET 'execution.runtime-mode' = 'batch';
CREATE TABLE products (sku STRING, title STRING, category STRING, price DECIMAL(7, 2), weight DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/products.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SET 'parallelism.default' = '1';
SET 'table.exec.resource.default-parallelism' = '1';
SET 'table.optimizer.join-reorder-enabled' = 'true';
SET 'sql-client.execution.result-mode' = 'tableau';
SET 'pipeline.name' = 'x';
SELECT COUNT(*) n FROM products;
