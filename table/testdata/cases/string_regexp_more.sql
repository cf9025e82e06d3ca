SET 'execution.runtime-mode' = 'batch';
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT REGEXP_COUNT(email, '[a-e]') a, REGEXP_INSTR(email, '@') b, REGEXP_SUBSTR(email, '[a-z]+') c, REGEXP_EXTRACT_ALL(email, '([a-z])([a-z])', 2) d, REGEXP_REPLACE(email, '(\w+)@(\w+)', '$2@$1') e, SPLIT(email, '.') f, STR_TO_MAP('a=1,b,c=3') g, REGEXP_EXTRACT(email, 'zz') h FROM customers;
