SET 'execution.runtime-mode' = 'batch';
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT name, HASH_CODE(name) a, HASH_CODE(customer_id) b, HASH_CODE(CAST(customer_id AS BIGINT) - 5) c, HASH_CODE(credit) d, CURRENT_DATABASE() e FROM customers;
