SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING, order_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SET 'table.local-time-zone' = 'America/New_York';
SELECT TO_TIMESTAMP_LTZ(order_id * 1000000, 0) a, TO_TIMESTAMP_LTZ(order_id) b, TO_TIMESTAMP_LTZ('2024-03-10 02:30:00') c, TO_TIMESTAMP_LTZ('2024-03-10 02:30', 'yyyy-MM-dd HH:mm', 'Asia/Tokyo') d, FROM_UNIXTIME(order_id, 'HH:mm') e, FLOOR(CAST(order_time AS TIMESTAMP_LTZ(3)) TO DAY) f, EXTRACT(HOUR FROM CAST(order_time AS TIMESTAMP_LTZ(3))) g FROM orders;
