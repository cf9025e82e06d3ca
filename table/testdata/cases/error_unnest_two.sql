SET 'execution.runtime-mode' = 'batch';
SELECT a, b FROM UNNEST(ARRAY[1, 2], ARRAY['x', 'y']) AS t(a, b);
