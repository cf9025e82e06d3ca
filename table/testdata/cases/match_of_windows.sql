-- A pattern over windows, joined with a table.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING,
  order_time TIMESTAMP(3), WATERMARK FOR order_time AS order_time - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
WITH w AS (SELECT customer_id, window_time AS t, SUM(amount) AS total FROM TUMBLE(TABLE orders, DESCRIPTOR(order_time), INTERVAL '10' MINUTE) GROUP BY customer_id, window_start, window_end, window_time)
SELECT c.name, m.low, m.high FROM w MATCH_RECOGNIZE (PARTITION BY customer_id ORDER BY t MEASURES A.total AS low, B.total AS high PATTERN (A B) DEFINE B AS B.total > A.total) m JOIN customers c ON m.customer_id = c.customer_id;
