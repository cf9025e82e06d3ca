SET 'execution.runtime-mode' = 'streaming';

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
  MEASURES A.ts AS s, B.ts AS e
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B)
  DEFINE A AS B.temp IS NULL, B AS PREV(B.temp, 0) > A.temp);
