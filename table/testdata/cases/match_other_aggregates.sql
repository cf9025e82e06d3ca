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
  MEASURES FIRST(A.ts) AS s, LISTAGG(A.sensor) AS names, STDDEV_POP(A.temp) AS sd, COLLECT(A.healthy) AS c, MAX(A.sensor) AS m, SUM(A.temp * A.humidity) AS w
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A{3} B)
  DEFINE B AS B.humidity >= 50);
