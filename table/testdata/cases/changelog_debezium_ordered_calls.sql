-- Retractable aggregates that follow the order of the changes.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE price_log (sku STRING, shelf STRING, price DECIMAL(7, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT shelf, LISTAGG(sku) AS skus, FIRST_VALUE(price) AS f, LAST_VALUE(price) AS l, ARRAY_AGG(sku) AS a FROM price_log GROUP BY shelf;
