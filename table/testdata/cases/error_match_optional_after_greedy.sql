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

SELECT * FROM sensors MATCH_RECOGNIZE (PARTITION BY sensor ORDER BY ts MEASURES FIRST(ts) AS s, COUNT(A.ts) AS nA, COUNT(B.ts) AS nB, COUNT(C.ts) AS nC AFTER MATCH SKIP PAST LAST ROW PATTERN (A{1,3} B? C{2}) DEFINE A AS COUNT(A.temp) < 3, B AS B.humidity < 60, C AS COUNT(C.temp) < 3);
