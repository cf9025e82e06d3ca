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
  ORDER BY ts, sensor DESC
  MEASURES A.sensor AS a, B.sensor AS b, A.ts AS t
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B)
  DEFINE B AS B.temp > A.temp);
