SET 'execution.runtime-mode' = 'batch';
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT SUBSTR(signup, 1, 4) a FROM customers;
