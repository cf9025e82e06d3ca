-- A changelog written to a sink before the query.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE sink (sku STRING, n BIGINT, PRIMARY KEY (sku) NOT ENFORCED) WITH ('connector' = 'blackhole');
INSERT INTO sink SELECT COALESCE(sku, ''), COUNT(*) FROM orders GROUP BY COALESCE(sku, '');
SELECT /*+ STATE_TTL('orders' = '1h') */ status, COUNT(*) AS n FROM orders GROUP BY status;
