package syntax

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var canonicalForms = map[string]string{
	"a OR b AND NOT c = 1 OR (d OR e)":                             "OR(a, AND(b, NOT(=(c, 1))), d, e)",
	"a - b - -2 * -c || d":                                         "-(-(a, b), ||(*(-2, NEGATE(c)), d))",
	"NOT a <> b IS NOT TRUE":                                       "NOT(NOT(IS TRUE(<>(a, b))))",
	"a IS NOT DISTINCT FROM b + 1":                                 "NOT(IS DISTINCT FROM(a, +(b, 1)))",
	"a NOT BETWEEN SYMMETRIC 1 AND 2 AND b":                        "AND(NOT(BETWEEN SYMMETRIC(a, 1, 2)), b)",
	"a = b NOT SIMILAR TO 'x' ESCAPE '!'":                          "=(a, NOT(SIMILAR TO(b, 'x', '!')))",
	"(a, b) IN ((1, 2), ROW(3, 4))":                                "IN(ROW(a, b), ROW(1, 2), ROW(3, 4))",
	"a > any (select  1)":                                          "SOME(a, <>>, (SELECT 1))",
	"a IN ((SELECT 1) UNION (SELECT 2))":                           "IN(a, (( SELECT 1 ) UNION ( SELECT 2 )))",
	"PERIOD (a, b) OVERLAPS (c, d)":                                "OVERLAPS(a, b, c, d)",
	"a IS JSON":                                                    "IS JSON(a, <VALUE>)",
	"CASE a WHEN 1, 2 THEN b END":                                  "SIMPLE CASE(a, 1, b, 2, b, NULL)",
	"CASE WHEN a THEN ? ELSE ? END":                                "CASE(a, ?0, ?1)",
	`t."x y"[1].from`:                                              "FIELD(ITEM(t.x y, 1), 'from')",
	"MAP['a', ARRAY[.5, 1e3]]":                                     "MAP('a', ARRAY(.5, 1E3))",
	`U&'\0041\D83D\DE00\\' || x'0aFF'`:                             `||('A😀\', X'0AFF')`,
	"U&'#+01F600' UESCAPE '#'":                                     "'😀'",
	"'it''s'\n' ok'":                                               "'it''s ok'",
	`E'a\t\''`:                                                     "'a\t'''",
	"date '2020-01-01' + interval '3' months":                      "+(DATE '2020-01-01', INTERVAL '3' MONTH)",
	"INTERVAL -'1 2:3:4' DAY(3) TO SECOND(2)":                      "INTERVAL -'1 2:3:4' DAY(3) TO SECOND(2)",
	"INTERVAL n DAY":                                               "*(n, INTERVAL '1' DAY)",
	"value + date + current_date":                                  "+(+(value, date), CURRENT_DATE())",
	"extract(dayofweek FROM a)":                                    "EXTRACT(<DOW>, a)",
	"ceiling(a TO HOUR)":                                           "CEIL(a, <HOUR>)",
	"timestampadd(SQL_TSI_DAY, 1, a)":                              "TIMESTAMPADD(<DAY>, 1, a)",
	"trim(LEADING FROM a)":                                         "TRIM(<LEADING>, ' ', a)",
	"substring(a FROM 1 FOR 2)":                                    "SUBSTRING(a, 1, 2)",
	"position(a || b IN c FROM 2)":                                 "POSITION(||(a, b), c, 2)",
	"overlay(a PLACING b FROM 1)":                                  "OVERLAY(a, b, 1)",
	"json_exists(a, b TRUE ON ERROR)":                              "JSON_EXISTS(a, b, <TRUE>)",
	"json_object(KEY 'a' VALUE 1, key VALUE value ABSENT ON NULL)": "JSON_OBJECT(<ABSENT>, 'a', 1, key, value)",
	"json_array(NULL, 1 NULL ON NULL)":                             "JSON_ARRAY(<NULL>, NULL, 1)",
	"json_value(a, b RETURNING INTEGER DEFAULT 1 ON ERROR)":        "JSON_VALUE(a, b, INT, <NULL>, 1)",
	"json_query(a, b WITH ARRAY WRAPPER EMPTY ARRAY ON EMPTY)":     "JSON_QUERY(a, b, STRING, <UNCONDITIONAL>, <EMPTY ARRAY>, <NULL>)",
	"cast(a AS ROW<x NUMERIC(5,2) NOT NULL 'c', y MAP<INT, TIMESTAMP(3) WITH LOCAL TIME ZONE>> ARRAY)": "CAST(a, ARRAY<ROW<x DECIMAL(5, 2) NOT NULL, y MAP<INT, TIMESTAMP_LTZ(3)>>>)",
	"count(DISTINCT a) FILTER (WHERE b)":                                                    "COUNT(DISTINCT a) FILTER(b)",
	"lag(a) IGNORE NULLS OVER (PARTITION BY b ORDER BY c DESC NULLS LAST ROWS 2 PRECEDING)": "LAG(a) IGNORE NULLS OVER(PARTITION(b)ORDER(c DESC NULLS LAST)ROWS(2 PRECEDING, CURRENT ROW))",
}

func TestExpressionsTakeTheirCanonicalForm(t *testing.T) {
	for text, want := range canonicalForms {
		if e, err := ParseExpr(text); assert.NoError(t, err, text) {
			assert.Equal(t, want, strings.ReplaceAll(String(e), "`", ""), text)
		}
	}
}

func TestStringTellsDifferentExpressionsApart(t *testing.T) {
	e, err := ParseExpr("f(a.b, `a.b`, A.b, 'a.b', 1, 1.0, (SELECT ?), (SELECT ?), g(a), g(a) OVER (), g(a) OVER w)")
	require.NoError(t, err)
	seen := map[string]bool{}
	for _, arg := range e.(*Call).Args {
		assert.False(t, seen[String(arg)], String(arg))
		seen[String(arg)] = true
	}
}

func TestWalkReachesEveryClauseButNoQuery(t *testing.T) {
	e, err := ParseExpr("f(n => a, (SELECT x), skip(y)) WITHIN GROUP (ORDER BY b) FILTER (WHERE c) OVER (PARTITION BY d ORDER BY e ROWS f PRECEDING)")
	require.NoError(t, err)
	var names string
	Walk(e, func(e Expr) bool {
		if name, ok := e.(*Name); ok {
			names += name.Path.String()
		}
		_, skip := asCall(e, "SKIP")
		return !skip
	})
	assert.Equal(t, "abcdef", names)
}
