SET 'execution.runtime-mode' = 'batch';

CREATE TABLE sensors (
  sensor STRING,
  temp DOUBLE,
  humidity INT,
  healthy BOOLEAN,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = '${DATA}/sensors.csv',
  'format' = 'csv',
  'csv.null-literal' = 'NULL'
);

SELECT * FROM sensors MATCH_RECOGNIZE (
  PARTITION BY sensor ORDER BY ts
  MEASURES FIRST(A.ts) AS s, COUNT(A.ts) AS n, B.ts AS e
  AFTER MATCH SKIP TO NEXT ROW
  PATTERN (A+? B)
  DEFINE A AS A.humidity < 60, B AS B.humidity >= 50);
