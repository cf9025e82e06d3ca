SET 'execution.runtime-mode' = 'batch';
CREATE TABLE g (i INT) WITH ('connector' = 'datagen', 'number-of-rows' = '5', 'fields.i.kind' = 'sequence', 'fields.i.start' = '3', 'fields.i.end' = '7');
SELECT * FROM g;
