-- Order holds through an earlier keyed operator.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT currency, LISTAGG(CAST(order_id AS STRING)) AS ids FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer_id, sku ORDER BY pt) AS n FROM orders) WHERE n = 1 GROUP BY currency;
