SET 'execution.runtime-mode' = 'batch';
CREATE TABLE r (a STRING, b STRING, c STRING) WITH ('connector' = 'filesystem', 'path' = '${DATA}/dirty.csv', 'format' = 'csv', 'csv.disable-quote-character' = 'true', 'csv.ignore-parse-errors' = 'true');
SELECT * FROM r;
