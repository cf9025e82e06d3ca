SET 'execution.runtime-mode' = 'batch';
CREATE TABLE j (id INT, score STRING NOT NULL) WITH ('connector' = 'filesystem', 'path' = '${DATA}/dirty.json', 'format' = 'json', 'json.ignore-parse-errors' = 'true');
SELECT id FROM j;
