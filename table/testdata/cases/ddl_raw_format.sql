SET 'execution.runtime-mode' = 'batch';
CREATE TABLE r (line STRING) WITH ('connector' = 'filesystem', 'path' = '${DATA}/rates.csv', 'format' = 'raw');
SELECT SPLIT_INDEX(line, ',', 0) a FROM r;
