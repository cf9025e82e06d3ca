-- The older windows over a changelog.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE price_versions (sku STRING, shelf STRING, price DECIMAL(7, 2), changed TIMESTAMP(3), PRIMARY KEY (sku) NOT ENFORCED,
  WATERMARK FOR changed AS changed - INTERVAL '1' DAY)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT HOP_START(changed, INTERVAL '30' MINUTE, INTERVAL '1' HOUR) AS s, COUNT(*) AS n, MIN(price) AS low FROM price_versions GROUP BY HOP(changed, INTERVAL '30' MINUTE, INTERVAL '1' HOUR);
