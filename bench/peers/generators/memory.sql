-- facts has a key of each type for every join and group-by, named for its distinct values at full size.
-- A join key is one of ten digits, and finds exactly one row. Group keys are dense, as in groupby.sql.
CREATE MACRO pick(i, k, m) AS (rnd(i, k) % greatest(m, 1)::UBIGINT)::BIGINT;
CREATE MACRO scatter(j) AS j * 2654435761 % 10000000000;
CREATE MACRO id(j) AS printf('id%010d', j);
CREATE MACRO dimension(size) AS TABLE
  SELECT scatter(i) AS key_int, id(key_int) AS key_string, pick(i, 6, 1000000) AS w
  FROM range(size) t(i) ORDER BY rnd(i, 7);
COPY (FROM dimension(10000)) TO '10k.parquet';
COPY (FROM dimension(n() // 4)) TO '5m.parquet';
COPY (
  SELECT scatter(pick(i, 1, 10000)) AS join_10k_int, id(join_10k_int) AS join_10k_string,
         scatter(pick(i, 2, n() // 4)) AS join_5m_int, id(join_5m_int) AS join_5m_string,
         pick(i, 3, 100) AS group_100_int, id(group_100_int) AS group_100_string,
         pick(i, 4, n() // 100) AS group_200k_int, id(group_200k_int) AS group_200k_string,
         i AS group_20m_int, id(i) AS group_20m_string,
         pick(i, 5, 1000000) AS v
  FROM (FROM range(n()) t(i) ORDER BY rnd(i, 0))
) TO 'facts.parquet';
