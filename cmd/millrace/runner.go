package main

import (
	"context"
	"io"
	"strings"

	"github.com/millrace/millrace/table"
)

// runner runs scripts in one session and prints their results.
type runner struct {
	process
	env       *table.Env
	screen    *screen
	format    string
	changelog bool
	// talkative is set in the shell, where a statement without rows is acknowledged.
	talkative bool
}

func (r *runner) script(ctx context.Context, script string) error {
	defer r.screen.showProgress(r.env.RowsRead)()
	err := r.signals.guard(ctx, func(ctx context.Context) error {
		for result, err := range r.env.Script(ctx, script) {
			if err == nil {
				err = r.print(ctx, result)
			}
			if err != nil {
				return err
			}
			for _, notice := range result.Notices() {
				r.screen.note("millrace: " + notice)
			}
			r.screen.restartProgress()
		}
		return nil
	})
	if failed := r.screen.err(); failed != nil {
		return failed
	}
	return err
}

func (r *runner) print(ctx context.Context, result *table.Result) error {
	switch kind := result.Kind(); {
	case kind == table.Done:
		if r.talkative {
			r.screen.note("OK")
		}
		return nil
	case kind == table.Written:
		if r.talkative || r.format == "table" {
			r.screen.note(countRows(result.RowsWritten()) + " written")
		}
		return nil
	case kind == table.Text && r.format == "table":
		_, err := io.WriteString(r.screen, strings.TrimRight(result.Text(), "\n")+"\n")
		return err
	}
	columns := columnsOf(result, r.changelog)
	switch r.format {
	case "csv":
		return result.Write(ctx, csvSink(r.screen, columns))
	case "jsonl":
		return result.Write(ctx, jsonSink(r.screen, columns))
	}
	return printGrid(r.screen, columns, result.Batches(ctx))
}
