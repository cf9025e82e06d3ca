-- FIRST_VALUE and LAST_VALUE follow the file.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT customer_id, FIRST_VALUE(status) AS f, LAST_VALUE(status) AS l, LISTAGG(DISTINCT currency) AS c, JSON_OBJECTAGG(CAST(order_id AS STRING) VALUE qty) AS j FROM orders GROUP BY customer_id;
