SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (order_id BIGINT, customer_id INT, sku STRING, qty INT, amount DECIMAL(10, 2), currency STRING, status STRING, order_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/orders.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT ELEMENT(ARRAY[qty]) a, CAST(ARRAY[qty, 2] AS ARRAY<STRING>) b, CAST(ROW(qty, sku) AS ROW<n BIGINT, s STRING>) c, MAP_FROM_ARRAYS(ARRAY[sku], ARRAY[amount]) d, MAP_ENTRIES(MAP[sku, qty]) e, CAST(MAP[sku, qty] AS STRING) f FROM orders;
