-- Changes that may repeat are normalized.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.exec.source.cdc-events-duplicate' = 'true';
CREATE TABLE prices (sku STRING, shelf STRING, price DECIMAL(7, 2), changed TIMESTAMP(3), PRIMARY KEY (sku) NOT ENFORCED)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT sku, price FROM prices WHERE price > 20;
