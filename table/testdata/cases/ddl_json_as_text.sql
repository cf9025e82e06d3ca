SET 'execution.runtime-mode' = 'batch';
CREATE TABLE j (click_id STRING, tags STRING, device MAP<STRING, STRING>, user_id DOUBLE, items STRING) WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT * FROM j;
