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
  MEASURES FIRST(A.temp, 1) AS f, LAST(A.temp * 2 + A.humidity, 2) AS l, LAST(temp, 1) AS u, FIRST(temp, 9) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A{3} B)
  DEFINE B AS LAST(temp, 1) < temp);
