-- Windows over last rows, which are taken back too late.
SET 'execution.runtime-mode' = 'streaming';
SET 'pipeline.auto-watermark-interval' = '3650000 d';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE VIEW lasts AS SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY order_time DESC) AS n FROM orders) WHERE n = 1;
SELECT window_start, COUNT(*) AS pairs FROM TUMBLE(TABLE lasts, DESCRIPTOR(order_time), INTERVAL '20' MINUTE) GROUP BY window_start, window_end;
