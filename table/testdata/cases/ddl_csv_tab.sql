SET 'execution.runtime-mode' = 'batch';
CREATE TABLE r (a STRING) WITH ('connector' = 'filesystem', 'path' = '${DATA}/rates.csv', 'format' = 'csv', 'csv.field-delimiter' = '\t');
SELECT * FROM r;
