SET 'execution.runtime-mode' = 'batch';
CREATE TABLE j (id INT, nope STRING) WITH ('connector' = 'filesystem', 'path' = '${DATA}/dirty.json', 'format' = 'json', 'json.fail-on-missing-field' = 'true');
SELECT * FROM j;
