-- Windows over first rows.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE VIEW firsts AS SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer_id, sku ORDER BY order_time) AS n FROM orders) WHERE n = 1;
SELECT window_start, COUNT(*) AS pairs FROM TUMBLE(TABLE firsts, DESCRIPTOR(order_time), INTERVAL '20' MINUTE) GROUP BY window_start, window_end;
