-- A pattern in the order of the file.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT * FROM orders MATCH_RECOGNIZE (PARTITION BY currency ORDER BY pt MEASURES FIRST(U.order_id) AS f, D.order_id AS d, SUM(U.qty) AS q
AFTER MATCH SKIP PAST LAST ROW PATTERN (U+ D) DEFINE U AS U.amount > 9, D AS D.amount <= 9);
