package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/memory"
)

var errNoCheckpoint = errors.New("the job has completed no checkpoint yet")

type (
	checkpointReader func(ctx context.Context, address string) ([]engine.StoredCheckpoint, error)
	// checkpointReport prints columns that tabs separate.
	checkpointReport func(w io.Writer, found []engine.StoredCheckpoint) error
)

func (p process) checkpointCommand() *cobra.Command {
	var id int64
	inspect := p.checkpointTool("inspect", "Show the operators and state of the newest checkpoint", engine.ListCheckpoints,
		func(w io.Writer, found []engine.StoredCheckpoint) error { return inspectCheckpoint(w, found, id) })
	inspect.Flags().Int64Var(&id, "id", 0, "show checkpoint `N`, not the newest")
	command := &cobra.Command{
		Use:   "checkpoint",
		Short: "Look into a checkpoint folder or a savepoint",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(
		p.checkpointTool("list", "List the checkpoints, newest first", engine.ListCheckpoints, listCheckpoints),
		inspect,
		p.checkpointTool("verify", "Read every file and compare its checksum", engine.VerifyCheckpoints, verifyCheckpoints),
	)
	return command
}

func (p process) checkpointTool(name, short string, read checkpointReader, report checkpointReport) *cobra.Command {
	run := func(ctx context.Context, address string) error {
		found, err := read(ctx, address)
		if err != nil {
			return err
		}
		var text bytes.Buffer
		columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		verdict := reportEachJob(columns, address, found, report)
		_ = columns.Flush() // into a buffer
		if _, err := text.WriteTo(p.stdout); err != nil {
			return err
		}
		if len(found) == 0 && verdict == nil {
			p.note("The job has completed no checkpoint yet.")
		}
		return verdict
	}
	return &cobra.Command{
		Use:   name + " DIR",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := run(command.Context(), args[0]); err != nil {
				return failure{err}
			}
			return nil
		},
	}
}

// reportEachJob makes a report for each job's folder, if the address has several.
func reportEachJob(w io.Writer, address string, found []engine.StoredCheckpoint, report checkpointReport) (verdict error) {
	if len(found) == 0 || found[0].Folder == "" {
		return report(w, found)
	}
	for len(found) > 0 {
		folder, n := found[0].Folder, 1
		for n < len(found) && found[n].Folder == folder {
			n++
		}
		printCells(w, strings.TrimRight(address, "/")+"/"+folder+":")
		if err := report(w, found[:n]); err != nil {
			verdict = errors.Join(verdict, fmt.Errorf("%s: %w", folder, err))
		}
		if found = found[n:]; len(found) > 0 {
			printCells(w)
		}
	}
	return verdict
}

// printCells quotes a cell that would disturb the columns or the terminal.
func printCells(w io.Writer, cells ...string) {
	for i, cell := range cells {
		if strings.ContainsFunc(cell, unicode.IsControl) {
			cells[i] = strconv.Quote(cell)
		}
	}
	_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
}

func listCheckpoints(w io.Writer, found []engine.StoredCheckpoint) error {
	printCells(w, "ID", "TIME", "DURATION", "SIZE", "JOB", "STATUS")
	for _, c := range found {
		if c.Time.IsZero() {
			printCells(w, fmt.Sprint(c.ID), "-", "-", "-", "-", checkpointStatus(c))
			continue
		}
		printCells(w, fmt.Sprint(c.ID), c.Time.UTC().Format(time.RFC3339), c.Duration.Round(time.Millisecond).String(),
			memory.FormatSize(c.Bytes), c.JobName, checkpointStatus(c))
	}
	return nil
}

func checkpointStatus(c engine.StoredCheckpoint) string {
	status := "complete"
	switch {
	case c.Err != nil:
		return c.Err.Error()
	case c.Savepoint:
		status = "savepoint"
	}
	if c.Finished {
		status += ", job finished"
	}
	return status
}

func inspectCheckpoint(w io.Writer, found []engine.StoredCheckpoint, id int64) error {
	i := slices.IndexFunc(found, func(c engine.StoredCheckpoint) bool { return id == 0 || c.ID == id })
	switch {
	case len(found) == 0:
		return errNoCheckpoint
	case i < 0:
		return fmt.Errorf("there is no checkpoint %d; 'millrace checkpoint list' shows those there are", id)
	case found[i].Time.IsZero() && found[i].Err != nil:
		return found[i].Err
	}
	c := found[i]
	printCells(w, "Checkpoint", fmt.Sprint(c.ID))
	printCells(w, "Status", checkpointStatus(c))
	printCells(w, "Job", c.JobName)
	printCells(w, "Job id", c.JobID)
	printCells(w, "Time", c.Time.UTC().Format(time.RFC3339))
	printCells(w, "Duration", c.Duration.Round(time.Millisecond).String())
	printCells(w, "Size", memory.FormatSize(c.Bytes))
	printCells(w)
	printCells(w, "OPERATOR", "ID", "PARALLELISM", "SIZE", "WATERMARK")
	for _, o := range c.Operators {
		printCells(w, o.Name, o.ID, fmt.Sprint(o.Parallelism), memory.FormatSize(o.Bytes), storedWatermark(o.Watermark))
	}
	if slices.ContainsFunc(c.Operators, func(o engine.StoredOperator) bool { return len(o.Tables) > 0 }) {
		printCells(w)
		printCells(w, "OPERATOR ID", "TABLE", "ENTRIES", "KEY", "VALUE")
	}
	for _, o := range c.Operators {
		for _, table := range o.Tables {
			printCells(w, o.ID, table.Name, fmt.Sprint(table.Entries), table.Key, table.Value)
		}
	}
	return c.Err
}

func storedWatermark(milliseconds int64) string {
	switch milliseconds {
	case math.MinInt64:
		return "none"
	case math.MaxInt64:
		return "end of input"
	}
	return time.UnixMilli(milliseconds).UTC().Format(time.RFC3339Nano)
}

func verifyCheckpoints(w io.Writer, found []engine.StoredCheckpoint) error {
	if len(found) == 0 {
		return errNoCheckpoint
	}
	failed := 0
	for _, c := range found {
		verdict := "ok, " + memory.FormatSize(c.Bytes)
		if c.Err != nil {
			verdict = c.Err.Error()
			failed++
		}
		printCells(w, fmt.Sprintf("checkpoint %d:", c.ID), verdict)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d checkpoints cannot be restored", failed, len(found))
	}
	return nil
}
