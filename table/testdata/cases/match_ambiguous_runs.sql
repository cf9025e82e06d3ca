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

SELECT * FROM sensors MATCH_RECOGNIZE (PARTITION BY sensor ORDER BY ts MEASURES FIRST(ts) AS s, COUNT(A.ts) AS nA, COUNT(B.ts) AS nB, COUNT(C.ts) AS nC, COUNT(D.ts) AS nD AFTER MATCH SKIP TO NEXT ROW PATTERN (A+? B{1,3} C+? D+?) DEFINE A AS A.temp > 18, B AS B.healthy, C AS C.humidity >= 50, D AS COUNT(D.temp) < 3);
