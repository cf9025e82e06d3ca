-- Sessions over a changelog.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE price_versions (sku STRING, shelf STRING, price DECIMAL(7, 2), changed TIMESTAMP(3), PRIMARY KEY (sku) NOT ENFORCED,
  WATERMARK FOR changed AS changed - INTERVAL '1' DAY)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT window_start, window_end, COUNT(*) AS n FROM SESSION(TABLE price_versions, DESCRIPTOR(changed), INTERVAL '10' MINUTE) GROUP BY window_start, window_end;
