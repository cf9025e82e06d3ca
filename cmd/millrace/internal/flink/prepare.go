package flink

import (
	"io"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/sql/dialect"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/table"
)

// Script is a script as a client of Apache Flink needs it.
type Script struct {
	// Statements leaves out those that SET or RESET, whose effect is in the Settings of the others.
	Statements []Statement
	// Extensions name, with their places, the first 100 things that only Millrace understands.
	Extensions []error
	// Secrets maps each value of an option or setting that holds one to how it may be shown.
	Secrets map[string]string
}

// Statement is one statement of a [Script].
type Statement struct {
	// SQL is the script's text from Line and Column on, which count from 1. A statement set starts with EXECUTE.
	SQL          string
	Line, Column int
	// Kind is Written for a job that writes tables, Rows for a query, Text for what only describes, and otherwise Done.
	Kind table.ResultKind
	// Defines reports that the statement changes the catalog.
	Defines bool
	// Settings are those that the script has set so far. Statements share the map, so it must not be changed.
	Settings map[string]string
	// Streaming is the mode that Millrace would pick. If Guessed is not nil, that
	// says why Millrace could not plan the statement, and the mode is Flink's default.
	Streaming bool
	Guessed   error
}

// Prepare parses a script and plans its statements, but runs none. The error is one of syntax.
func Prepare(script string) (*Script, error) {
	statements, err := syntax.Parse(script)
	if err != nil {
		return nil, err
	}
	var prepared []Statement
	rehearsal, settings, batchJobs := session.New(io.Discard), map[string]string{}, map[syntax.Pos]bool{}
	line, column, passed := 1, 1, len(script)-len(strings.TrimPrefix(script, "\uFEFF"))
	for _, statement := range statements {
		for _, r := range script[passed:statement.Start] {
			if column++; r == '\n' {
				line, column = line+1, 1
			}
		}
		passed = int(statement.Start)
		s := Statement{SQL: statement.Text(script), Line: line, Column: column, Kind: table.Text, Settings: settings}
		switch {
		case statement.Params > 0:
			return nil, syntax.Errorf(script, statement.Start, "the statement has a ? mark, and nothing to fill it")
		case !utf8.ValidString(s.SQL):
			return nil, syntax.Errorf(script, statement.Start, "the statement is not valid UTF-8")
		}
		// Millrace would read files, or ask a server, for what Flink cannot run anyway.
		if !dialect.Infers(statement) {
			s.Streaming, s.Guessed = rehearsal.Rehearse(script, statement)
		}
		switch c := statement.Command.(type) {
		case *syntax.Set:
			if c.Key != "" {
				settings = maps.Clone(settings)
				settings[c.Key] = c.Value
				continue
			}
		case *syntax.Reset:
			settings = maps.Clone(settings)
			maps.DeleteFunc(settings, func(key, _ string) bool { return key == c.Key || c.Key == "" })
			continue
		case *syntax.Show, *syntax.Describe, *syntax.Explain:
		case *syntax.Query:
			s.Kind = table.Rows
		case *syntax.Insert:
			s.Kind = table.Written
		case *syntax.StatementSet:
			s.Kind, s.SQL = table.Written, executableSet(script, statement, c)
		default:
			s.Kind, s.Defines = table.Done, true
			if create, ok := c.(*syntax.CreateTable); ok && create.As != nil {
				s.Kind = table.Written
			}
		}
		prepared = append(prepared, s)
		batchJobs[statement.Start] = s.Kind != table.Done && !s.Streaming
	}
	report := dialect.Check(script, statements, batchJobs)
	return &Script{prepared, report.Extensions, report.Secrets}, nil
}

// executableSet rewrites BEGIN STATEMENT SET, which only Flink's shell knows. The inserts keep their lines.
func executableSet(script string, statement syntax.Statement, set *syntax.StatementSet) string {
	head := script[statement.Start:set.Inserts[0].Pos]
	if strings.HasPrefix(strings.ToUpper(head), "EXECUTE") {
		return statement.Text(script)
	}
	space := " "
	if last := strings.LastIndexByte(head, '\n'); last >= 0 {
		space = strings.Repeat("\n", strings.Count(head, "\n")) + strings.Repeat(" ", utf8.RuneCountInString(head[last+1:]))
	}
	return "EXECUTE STATEMENT SET BEGIN" + space + script[set.Inserts[0].Pos:statement.End]
}
