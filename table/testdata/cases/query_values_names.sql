SET 'execution.runtime-mode' = 'batch';
SELECT * FROM (VALUES (1, 'a'), (2.5, 'bc'));
