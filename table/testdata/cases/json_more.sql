SET 'execution.runtime-mode' = 'batch';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, url STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>, items ARRAY<ROW<sku STRING, qty INT>>, payload STRING, click_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT click_id, JSON_QUOTE(action) a, JSON_UNQUOTE(payload) b, JSON_STRING(device) c, JSON_STRING(items) d, JSON_QUERY(payload, '$.ids' RETURNING ARRAY<STRING>) e, JSON_OBJECT('t' VALUE click_time, 'g' VALUE tags ABSENT ON NULL) f, JSON_VALUE(payload, '$.ids[0]') g, JSON_QUERY(payload, '$.ids[*]' WITH CONDITIONAL ARRAY WRAPPER) h FROM clicks;
