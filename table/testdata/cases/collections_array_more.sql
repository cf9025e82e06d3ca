SET 'execution.runtime-mode' = 'batch';
CREATE TABLE clicks (click_id INT, user_id INT, action STRING, url STRING, tags ARRAY<STRING>, attrs MAP<STRING, STRING>, device ROW<os STRING, width INT>, items ARRAY<ROW<sku STRING, qty INT>>, payload STRING, click_time TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = '${DATA}/clicks.json', 'format' = 'json');
SELECT click_id, ARRAY_SORT(tags, FALSE) a, ARRAY_SLICE(tags, -2) b, ARRAY_JOIN(tags, ',', '?') c, ARRAY_MAX(tags) d, ARRAY_EXCEPT(tags, ARRAY['promo']) e, ARRAY_INTERSECT(tags, ARRAY['promo', 'new']) f, ARRAY_PREPEND(tags, 'x') g, ARRAY_UNION(tags, ARRAY['new']) h, ARRAY_REMOVE(tags, 'promo') i, MAP_UNION(attrs, MAP['z', 'y']) j, tags = ARRAY['new'] k, items[1].sku l FROM clicks;
