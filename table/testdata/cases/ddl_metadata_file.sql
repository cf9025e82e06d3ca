SET 'execution.runtime-mode' = 'batch';
CREATE TABLE s (sku STRING, n INT, region STRING, dt DATE, f STRING METADATA FROM 'file.name', z BIGINT METADATA FROM 'file.size' VIRTUAL) PARTITIONED BY (region, dt) WITH ('connector' = 'filesystem', 'path' = '${DATA}/stock', 'format' = 'csv');
SELECT * FROM s;
