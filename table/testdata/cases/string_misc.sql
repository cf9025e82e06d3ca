SET 'execution.runtime-mode' = 'batch';
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT INITCAP(name) a, REVERSE(name) b, ASCII(name) c, CHR(customer_id + 64) d, OVERLAY(name PLACING 'xx' FROM 2 FOR 3) e, TRANSLATE(name, 'aeo', '12') f, `LEFT`(name, -1) g, RIGHT(name, 3) h, LOCATE('a', name, 4) i, INSTR(name, 'a') j, ELT(2, name, email) k, STARTSWITH(name, 'A') l, BTRIM(name, 'At') m, REPEAT(country, 2) n FROM customers;
