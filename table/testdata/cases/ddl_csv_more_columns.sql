SET 'execution.runtime-mode' = 'batch';
CREATE TABLE r (c CHAR(2), rate FLOAT, t TIMESTAMP(0), x INT) WITH ('connector' = 'filesystem', 'path' = '${DATA}/rates.csv', 'format' = 'csv', 'csv.ignore-parse-errors' = 'true');
SELECT * FROM r;
