SET 'execution.runtime-mode' = 'batch';
CREATE TABLE j (id INT PRIMARY KEY) WITH ('connector' = 'filesystem', 'path' = '${DATA}/dirty.json', 'format' = 'json');
SELECT * FROM j;
