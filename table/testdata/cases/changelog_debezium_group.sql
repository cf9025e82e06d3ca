-- Retractable aggregates.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE price_log (sku STRING, shelf STRING, price DECIMAL(7, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT shelf, COUNT(*) AS n, MIN(price) AS low, MAX(sku) AS last_sku, AVG(price) AS mean, COUNT(DISTINCT price) AS different, COLLECT(sku) AS skus FROM price_log GROUP BY shelf;
