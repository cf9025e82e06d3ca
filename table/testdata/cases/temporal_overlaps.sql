SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING, order_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT order_id, (order_time, INTERVAL '10' MINUTE) OVERLAPS (TIMESTAMP '2024-02-29 23:45:00', TIMESTAMP '2024-03-01 00:00:00') a, order_time + qty * INTERVAL '1' HOUR b, CAST(order_time AS TIME) + INTERVAL '45' MINUTE c, DATE_FORMAT(order_time, 'EEE, d MMM yy hh:mm a') d, UNIX_TIMESTAMP(CAST(order_time AS STRING)) e, CONVERT_TZ(CAST(order_time AS STRING), 'UTC', 'Asia/Tokyo') f, TO_DATE(CAST(order_time AS STRING)) g FROM orders;
