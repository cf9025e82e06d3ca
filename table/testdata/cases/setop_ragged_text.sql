SET 'execution.runtime-mode' = 'batch';
SELECT 'a' x UNION ALL SELECT 'bcd';
