-- A changelog folds to its table.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE prices (sku STRING, shelf STRING, price DECIMAL(7, 2), changed TIMESTAMP(3), PRIMARY KEY (sku) NOT ENFORCED)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT * FROM prices;
