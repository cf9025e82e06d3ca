SET 'execution.runtime-mode' = 'batch';
CREATE TEMPORARY TABLE r (c STRING) WITH ('connector' = 'filesystem', 'path' = '${DATA}/rates.csv', 'format' = 'raw');
ALTER TABLE r RENAME TO s;
SELECT * FROM s;
