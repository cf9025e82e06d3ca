-- Versions from a changelog, with deletes.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE price_versions (sku STRING, shelf STRING, price DECIMAL(7, 2), changed TIMESTAMP(3), PRIMARY KEY (sku) NOT ENFORCED,
  WATERMARK FOR changed AS changed - INTERVAL '1' DAY)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/price_changes.json', 'format' = 'debezium-json');
SELECT o.order_id, p.price, p.changed FROM orders o LEFT JOIN price_versions FOR SYSTEM_TIME AS OF o.order_time p ON o.sku = p.sku;
