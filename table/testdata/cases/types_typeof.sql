SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING, order_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT TYPEOF(amount * qty) a, TYPEOF(amount / qty) b, TYPEOF(amount + 1.005) c, TYPEOF(sku || 'x') d, TYPEOF(ROUND(amount, 1)) e, TYPEOF(1) f, TYPEOF(order_time) g, TYPEOF(COALESCE(qty, 0)) h, TYPEOF(ARRAY[qty]) i, TYPEOF(FLOOR(amount)) j FROM orders WHERE order_id = 1001;
