package types_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func parse(t *testing.T, source string) types.Type {
	node, err := syntax.ParseType(source)
	require.NoError(t, err)
	typ, err := types.FromSyntax(node)
	require.NoError(t, err)
	return typ
}

func TestTypesAreSpelledAsFlinkSpellsThem(t *testing.T) {
	for source, want := range map[string]string{
		"INTEGER NOT NULL": "INT NOT NULL", "NUMERIC": "DECIMAL(10, 0)", "VARCHAR": "STRING", "CHAR": "CHAR(1)", "TIME": "TIME(0)",
		"TIMESTAMP WITH LOCAL TIME ZONE": "TIMESTAMP_LTZ(6)", "MULTISET<BYTES>": "MULTISET<BYTES>", "INTERVAL YEAR": "INTERVAL MONTH",
		"ROW<a ARRAY<INT NOT NULL>, b MAP<STRING, DEC(4, 2)>>": "ROW<`a` ARRAY<INT NOT NULL>, `b` MAP<STRING, DECIMAL(4, 2)>>",
	} {
		assert.Equal(t, want, parse(t, source).String())
	}
}

func TestEveryStoredTypeComesBackFromItsSQLType(t *testing.T) {
	for _, stored := range flowtest.Types() {
		assert.True(t, stored.Equal(types.FromField(vector.Field{Type: stored}).Vector()), stored.String())
	}
}

func TestCommonWidensOrRefuses(t *testing.T) {
	for _, c := range [][3]string{
		{"CHAR(2) NOT NULL", "CHAR(3) NOT NULL", "VARCHAR(3) NOT NULL"}, {"CHAR(2)", "CHAR(2) NOT NULL", "CHAR(2)"},
		{"INT", "DECIMAL(4, 2)", "DECIMAL(12, 2)"}, {"DECIMAL(38, 0)", "DECIMAL(4, 2)", "DECIMAL(38, 0)"}, {"BIGINT", "FLOAT", "FLOAT"},
		{"ARRAY<TINYINT>", "ARRAY<BIGINT NOT NULL>", "ARRAY<BIGINT>"}, {"TIMESTAMP(6)", "TIMESTAMP_LTZ(3)", "TIMESTAMP_LTZ(6)"},
		{"INT", "STRING", ""}, {"DATE", "TIMESTAMP", ""}, {"ROW<a INT>", "ROW<a INT, b INT>", ""},
	} {
		common, ok := types.Common(parse(t, c[0]), parse(t, c[1]))
		if assert.Equal(t, c[2] != "", ok, c) && ok {
			assert.Equal(t, c[2], common.String())
		}
	}
}
