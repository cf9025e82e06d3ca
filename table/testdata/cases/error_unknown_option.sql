SET 'execution.runtime-mode' = 'batch';
CREATE TABLE r (c STRING) WITH ('connector' = 'filesystem', 'path' = '${DATA}/rates.csv', 'format' = 'csv', 'csv.header' = 'true');
SELECT * FROM r;
