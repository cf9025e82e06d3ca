SET 'execution.runtime-mode' = 'batch';
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT CASE WHEN customer_id > 2 THEN signup ELSE TIMESTAMP '2020-01-01 01:00:00' END a FROM customers;
