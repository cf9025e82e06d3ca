SET 'execution.runtime-mode' = 'batch';
CREATE TABLE r (c STRING, rate DOUBLE) WITH ('connector' = 'filesystem', 'path' = '${DATA}/rates.csv', 'format' = 'csv');
SELECT * FROM r;
