-- Tuning keys and hints change no result.
SET 'execution.runtime-mode' = 'streaming';
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '1 s';
SET 'table.exec.mini-batch.size' = '100';
SET 'table.optimizer.distinct-agg.split.enabled' = 'true';
SET 'table.optimizer.agg-phase-strategy' = 'TWO_PHASE';
SET 'table.exec.state.ttl' = '36 h';
SET 'pipeline.name' = 'tuned';
SET 'pipeline.auto-watermark-interval' = '50ms';
SET 'pipeline.object-reuse' = 'true';
SET 'table.optimizer.multi-join.enabled' = 'false';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT /*+ STATE_TTL('o' = '1d', 'c' = '20d') */ c.tier, COUNT(DISTINCT o.sku) AS skus FROM orders o JOIN customers c ON o.customer_id = c.customer_id GROUP BY c.tier;
