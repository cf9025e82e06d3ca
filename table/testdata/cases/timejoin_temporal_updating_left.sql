-- An updating left side.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE rates (currency STRING, rate DECIMAL(10, 6), valid_from TIMESTAMP(3), PRIMARY KEY (currency) NOT ENFORCED,
  WATERMARK FOR valid_from AS valid_from - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/rates.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE price_versions (sku STRING, shelf STRING, price DECIMAL(7, 2), changed TIMESTAMP(3), PRIMARY KEY (sku) NOT ENFORCED,
  WATERMARK FOR changed AS changed - INTERVAL '1' DAY)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT p.sku, r.rate FROM price_versions p JOIN rates FOR SYSTEM_TIME AS OF p.changed r ON r.currency = CASE WHEN p.shelf = 'A' THEN 'USD' ELSE 'GBP' END;
