package jdbc_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connectors/internal/database/dbtest"
	"github.com/millrace/millrace/table"
)

// testCopies copies some columns of the table types, as appends and as upserts, and compares what the server then shows.
func testCopies(t *testing.T, s *dbtest.Server, columns string) {
	for _, key := range []string{"", ", PRIMARY KEY (id) NOT ENFORCED"} {
		s.Run(t, "DROP TABLE IF EXISTS copies; CREATE TABLE copies AS SELECT "+columns+" FROM types WHERE id < 0; ALTER TABLE copies ADD PRIMARY KEY (id)")
		env := table.NewEnv(nil)
		require.NoError(t, env.Exec(t.Context(), "CREATE TABLE types"+s.With("types")))
		var declared []string
		for _, c := range env.Query("SELECT " + columns + " FROM types").Columns() {
			declared = append(declared, c.Name+" "+c.Type)
		}
		require.NoError(t, env.Exec(t.Context(), "CREATE TABLE copies ("+strings.Join(declared, ", ")+key+")"+s.With("copies")+"INSERT INTO copies SELECT "+columns+" FROM types"))
		assert.Equal(t, s.Run(t, "SELECT "+columns+" FROM types ORDER BY id"), s.Run(t, "SELECT * FROM copies ORDER BY id"), key)
	}
}

func testPostgresTypes(t *testing.T, s *dbtest.Server) {
	s.Run(t, `CREATE TYPE mood AS ENUM ('up', 'down'); CREATE DOMAIN cents AS numeric(5, 2);
CREATE TABLE types (id int PRIMARY KEY, b bool, s smallint, l bigint, f real, d float8, n numeric(12, 3), w numeric(38, 10), c cents, t text, p char(4), y bytea,
  dt date, tm time, ts timestamp, tz timestamptz(3), j jsonb, u uuid, m mood, iv interval, ai int[], ax text[], ay bytea[]);
INSERT INTO types VALUES (1, true, -32768, 9223372036854775807, 1.1, 'NaN', -0.001, 1234567890123456789012345678.0123456789, 100, E'a\tb\\ "é"\n', 'ab', '\x00ff',
  '1969-12-31', '23:59:59.999999', '1901-02-03 04:05:06.789012', '2024-03-01 12:00:00.123+02', '{"a": [1]}', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'down', '1 day 2 hours',
  '{1,NULL}', ARRAY['', 'NULL', NULL, 'a,"b"\'], ARRAY['\x5c'::bytea]);
INSERT INTO types (id, f, d, n, w, t, y, ai) VALUES (2, '-Infinity', 1e-300, 0, -10000, '', '', '{}'); INSERT INTO types (id) VALUES (3)`)
	testCopies(t, s, "id, b, s, l, f, d, n, w, c, t, p, y, dt, tm, ts, tz, j")
	testCopies(t, s, "*")
	types := "CREATE TABLE types" + s.With("types")
	assert.Equal(t, []string{"1"}, dbtest.Rows(t, types+`SELECT id FROM types WHERE dt = DATE '1969-12-31' AND ts < TIMESTAMP '1901-02-03 04:05:07'
AND u = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' AND m = 'down' AND ai[1] = 1 AND n < 0 AND b`))
	assert.Empty(t, dbtest.Rows(t, types+"SELECT id FROM types WHERE u = 'no' AND m = 'such'"))
	assert.Equal(t, []string{"1"}, dbtest.Rows(t, "CREATE TABLE types (id INT, ts TIMESTAMP(0))"+s.With("types")+"SELECT id FROM types WHERE ts = TIMESTAMP '1901-02-03 04:05:06'"))

	s.Run(t, `CREATE SCHEMA "A b"; CREATE TABLE "A b"."x""; --" ("k"" y" int PRIMARY KEY)`)
	odd := "CREATE TABLE odd (`k\" y` INT PRIMARY KEY NOT ENFORCED)" + s.With(`A b.x"; --`)
	assert.Equal(t, []string{"7"}, dbtest.Rows(t, odd+"INSERT INTO odd VALUES (7), (7); SELECT * FROM odd"))
}

func testMySQLTypes(t *testing.T, s *dbtest.Server) {
	s.Run(t, `CREATE TABLE types (id INT PRIMARY KEY, b BOOLEAN, b1 BIT(1), b9 BIT(9), s TINYINT UNSIGNED, l BIGINT, ul BIGINT UNSIGNED, f FLOAT, d DOUBLE, n DECIMAL(30, 3),
  t TEXT, la VARCHAR(5) CHARACTER SET latin1, y BLOB, dt DATE, tm TIME(6), ts DATETIME(6), tz TIMESTAMP(3) NULL, yr YEAR, j JSON, m ENUM('up', 'down'));
INSERT INTO types VALUES (1, TRUE, 1, 300, 255, -9223372036854775808, 18446744073709551615, 1.1, 1e-300, 123456789012345678901234567.891,
  'a\tb\\ "😀"', 'é', x'00ff', '1969-12-31', '23:59:59.999999', '1901-02-03 04:05:06.789012', '2024-03-01 12:00:00.123', 2024, '{"a": [1]}', 'down');
INSERT INTO types (id, b, b1, t, y) VALUES (2, FALSE, 0, '', ''); INSERT INTO types (id) VALUES (3)`)
	testCopies(t, s, "*")
	types := "CREATE TABLE types" + s.With("types")
	assert.Equal(t, []string{"1"}, dbtest.Rows(t, types+`SELECT id FROM types WHERE dt = DATE '1969-12-31' AND ts < TIMESTAMP '1901-02-03 04:05:07'
AND la = 'é' AND y = x'00ff' AND n = 123456789012345678901234567.891 AND b AND b1`))
	assert.Empty(t, dbtest.Rows(t, types+"SELECT id FROM types WHERE la = '😀'"))
}
