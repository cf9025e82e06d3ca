-- Windows look up the rate at their end.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE rates (currency STRING, rate DECIMAL(10, 6), valid_from TIMESTAMP(3), PRIMARY KEY (currency) NOT ENFORCED,
  WATERMARK FOR valid_from AS valid_from - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/rates.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT w.currency, w.window_time, w.total * r.rate AS euros
FROM (SELECT currency, window_time, SUM(amount) AS total FROM TUMBLE(TABLE orders, DESCRIPTOR(order_time), INTERVAL '15' MINUTE) GROUP BY currency, window_start, window_end, window_time) w
JOIN rates FOR SYSTEM_TIME AS OF w.window_time r ON w.currency = r.currency;
