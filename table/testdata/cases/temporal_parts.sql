SET 'execution.runtime-mode' = 'batch';
CREATE TABLE customers (customer_id INT, name STRING, email STRING, country STRING, tier STRING, signup DATE, referrer_id INT, credit DECIMAL(8, 2))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/customers.csv', 'format' = 'csv', 'csv.null-literal' = 'NULL');
SELECT WEEK(signup) a, DAYOFWEEK(signup) b, DAYOFYEAR(signup) c, QUARTER(signup) d, EXTRACT(ISOYEAR FROM signup) e, EXTRACT(DECADE FROM signup) f, EXTRACT(EPOCH FROM signup) g, TIMESTAMPADD(WEEK, 2, signup) h, TIMESTAMPADD(HOUR, 2, signup) i, TIMESTAMPADD(QUARTER, -1, signup) j, signup + INTERVAL '1-2' YEAR TO MONTH k, FLOOR(signup TO WEEK) l, CEIL(signup TO QUARTER) m FROM customers;
