-- Deduplication by a call of PROCTIME.
SET 'execution.runtime-mode' = 'streaming';
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT country, name FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY country ORDER BY PROCTIME()) AS n FROM customers) WHERE n = 1;
