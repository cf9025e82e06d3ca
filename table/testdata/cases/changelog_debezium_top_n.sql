-- Top-N of a changelog.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE prices (sku STRING, shelf STRING, price DECIMAL(7, 2), changed TIMESTAMP(3), PRIMARY KEY (sku) NOT ENFORCED)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT sku, n FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY price DESC) AS n FROM prices) WHERE n <= 3;
