package datagen_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	_ "github.com/millrace/millrace/connectors/datagen"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/sql/sqltest"
)

func generate(columnType, options string) string {
	return "DROP TABLE IF EXISTS g; CREATE TABLE g (x " + columnType + ") WITH ('connector' = 'datagen', " + options + ");"
}

func TestSequencesHaveEachValueOnce(t *testing.T) {
	for _, batchSize := range []int{7, 2048} {
		s := sqltest.New(t, engine.BatchSize(batchSize))
		for _, columnType := range []string{"SMALLINT", "BIGINT", "DOUBLE", "DECIMAL(7, 2)", "DECIMAL(30, 2)", "STRING"} {
			s.Run(generate(columnType, "'fields.x.kind' = 'sequence', 'fields.x.start' = '-9999', 'fields.x.end' = '10000'"))
			assert.Equal(t, []string{"20000|20000|10000"}, s.Run("SELECT COUNT(*), COUNT(DISTINCT x), SUM(CAST(x AS INT)) FROM g"), columnType)
		}
	}
}

func TestRandomValuesKeepToTheirOptions(t *testing.T) {
	s := sqltest.New(t)
	for _, c := range []struct{ columnType, options, query, want string }{
		{"TINYINT", "'fields.x.min' = '-1', 'fields.x.max' = '1'", "MIN(x), MAX(x), COUNT(x)", "-1|1|5000"},
		{"DOUBLE", "'fields.x.min' = '2', 'fields.x.max' = '3'", "MIN(x) >= 2, MAX(x) <= 3, MIN(x) < MAX(x)", "true|true|true"},
		{"DECIMAL(1, 1)", "'fields.x.kind' = 'random'", "MIN(x), MAX(x)", "0.0|0.9"},
		{"BOOLEAN", "'fields.x.null-rate' = '1'", "COUNT(x), COUNT(*)", "0|5000"},
		{"STRING", "'fields.x.length' = '1'", "MIN(x), MAX(x)", "0|f"},
		{"VARCHAR(2)", "'fields.x.var-len' = 'true'", "MIN(x), MAX(x)", "0|ff"},
		{"ARRAY<INT>", "'fields.x.length' = '2', 'fields.x.element.min' = '7', 'fields.x.element.max' = '7'", "DISTINCT x", "[7, 7]"},
		{"MULTISET<INT>", "'fields.x.element.min' = '7', 'fields.x.element.max' = '7'", "DISTINCT CAST(x AS STRING)", "{7=3}"},
		{"ROW<a CHAR(1)>", "'fields.x.a.null-rate' = '0'", "COUNT(DISTINCT x.a)", "16"},
		{"TIMESTAMP(0)", "'fields.x.max-past' = '2 days'", "MAX(x) > MIN(x) + INTERVAL '1' DAY, MAX(x) < MIN(x) + INTERVAL '3' DAY", "true|true"},
	} {
		assert.Equal(t, []string{c.want}, s.Run(generate(c.columnType, c.options+", 'number-of-rows' = '5000'")+"SELECT "+c.query+" FROM g"), c.columnType)
	}
}

func TestWrongOptionsAreNamed(t *testing.T) {
	s := sqltest.New(t)
	for options, message := range map[string]string{
		"'fields.y.min' = '1'":                       "'fields.y.min' is not supported",
		"'fields.x.max' = '128'":                     "from -128 to 127",
		"'fields.x.min' = '2', 'fields.x.max' = '1'": "from 2 to 127",
		"'fields.x.kind' = 'sequence'":               "needs the option 'fields.x.start'",
		"'fields.x.null-rate' = '0.5'":               "NOT NULL",
	} {
		s.Fails(generate("TINYINT NOT NULL", options)+"SELECT * FROM g", message)
	}
}
