package main

import (
	"regexp"
	"strings"

	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

type column struct {
	name       string
	kind       vector.Kind
	text, json appender
}

// columns are those that are printed: the result's, after op for a changelog.
type columns struct {
	list      []column
	changelog bool
}

func columnsOf(result *table.Result, changelog bool) columns {
	c := columns{changelog: changelog}
	if changelog {
		c.list = append(c.list, column{"op", vector.Uint8, appendOp, quoted(appendOp)})
	}
	schema := result.Schema()
	for i, described := range result.Columns() {
		style := style{result.Zone(), monthIntervals(described.Type)}
		text, json := style.appenders(schema[i].Type)
		c.list = append(c.list, column{described.Name, schema[i].Type.Kind, text, json})
	}
	return c
}

var storedAsInt32 = regexp.MustCompile("`[^`]*`|'[^']*'|\\bINT\\b|\\bINTERVAL (YEAR|MONTH)|\\bMULTISET<|[<>]")

// monthIntervals says, for each Int32 in a column's type in the order written,
// whether it counts months. Only the SQL type tells these from INT.
func monthIntervals(sqlType string) (months []bool) {
	var multisets []bool // for each open bracket
	for _, token := range storedAsInt32.FindAllString(sqlType, -1) {
		switch {
		case strings.HasPrefix(token, "INT"):
			months = append(months, token != "INT")
		case strings.HasSuffix(token, "<"):
			multisets = append(multisets, token != "<")
		case token == ">" && len(multisets) > 0:
			if multisets[len(multisets)-1] {
				months = append(months, false) // the count
			}
			multisets = multisets[:len(multisets)-1]
		}
	}
	return months
}

// vectors returns a vector for each printed column.
func (c columns) vectors(batch *vector.Batch) []*vector.Vector {
	if !c.changelog {
		return batch.Columns
	}
	ops := &vector.Vector{Type: vector.Uint8.Type(), Len: batch.Len, Data: vector.Cast[byte](batch.Kinds)}
	if batch.Kinds == nil {
		ops.Encoding, ops.Data = vector.Constant, []byte{byte(vector.Insert)}
	}
	return append([]*vector.Vector{ops}, batch.Columns...)
}

var opNames = [...]string{vector.Insert: "+I", vector.UpdateBefore: "-U", vector.UpdateAfter: "+U", vector.Delete: "-D"}

func appendOp(dst []byte, v *vector.Vector, row int) []byte {
	return append(dst, opNames[v.Data[row]]...)
}
