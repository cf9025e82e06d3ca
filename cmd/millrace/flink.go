package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/cmd/millrace/internal/flink"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/monitor"
	"github.com/millrace/millrace/table"
)

const flinkHelp = `

With --flink, the script runs on an Apache Flink cluster instead. The command
follows each job to its end, and Ctrl-C cancels the one that is running.`

// flinkFlags send submit's script to a Flink cluster.
type flinkFlags struct {
	address       string
	force, detach bool
}

func (f *flinkFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.address, "flink", "", "run the script on the Apache Flink cluster whose REST API is at `URL`")
	flags.BoolVar(&f.force, "force", false, "with --flink, send the script despite what only Millrace seems to understand")
	flags.BoolVar(&f.detach, "detach", false, "with --flink, leave the last INSERT running, and print its job's id")
	command.Long += flinkHelp
	command.MarkFlagsMutuallyExclusive("flink", "server")
	command.MarkFlagsMutuallyExclusive("detach", "wait")
	command.Args = cobra.MatchAll(command.Args, func(*cobra.Command, []string) error {
		if f.address == "" && (f.force || f.detach || flags.Changed("flink")) {
			return errNoFlink
		}
		return nil
	})
}

var errNoFlink = errors.New("give the address of the Flink cluster with --flink")

// flinkSession runs work with a client of Flink. The token in the environment is Millrace's own, and is not sent.
func (c *client) flinkSession(address string, work func(*flink.Client) error) error {
	return c.session(func() error {
		if c.tokenFile == "" {
			c.token = ""
		}
		cluster, err := flink.NewClient(address, c.token, c.http.Transport)
		if err != nil {
			return fmt.Errorf("--flink: %w", err)
		}
		if err = work(cluster); err != nil && visible(err.Error()) != err.Error() {
			return errors.New(visible(err.Error()))
		}
		return err
	})
}

func (p process) submitToFlink(ctx context.Context, c *client, f flinkFlags, sql string) error {
	script, err := flink.Prepare(sql)
	if err != nil {
		return err
	}
	for _, extension := range script.Extensions {
		p.note("millrace: %v", extension)
	}
	switch n := len(script.Statements); {
	case len(script.Extensions) > 0 && !f.force:
		return errors.New("nothing was sent, since only Millrace understands the above; change the script, or give --force")
	case f.detach && (n == 0 || script.Statements[n-1].Kind != table.Written):
		return errors.New("--detach needs a script whose last statement writes to a table")
	}
	return c.flinkSession(f.address, func(cluster *flink.Client) error {
		submission := flink.Submission{
			Client: cluster, Script: script, Detach: f.detach,
			Note: func(text string) { p.note("millrace: %s", visible(text)) }, Print: p.printFlinkResult,
		}
		return p.signals.guard(ctx, func(ctx context.Context) error {
			detached, err := submission.Run(ctx)
			if detached != "" {
				_, err = fmt.Fprintln(p.stdout, detached)
			}
			return err
		})
	})
}

func (p process) printFlinkResult(result *flink.Result) error {
	view := resultView{Columns: result.Columns, Rows: result.Rows, Total: result.Total}
	if result.Changelog {
		view.Columns = append([]string{"op"}, view.Columns...)
	} else {
		for i, row := range view.Rows {
			view.Rows[i] = row[1:]
		}
	}
	// That is how Flink answers EXPLAIN and SHOW CREATE.
	if slices.Equal(view.Columns, []string{"result"}) && len(view.Rows) == 1 && strings.Contains(view.Rows[0][0], "\n") {
		view = resultView{Text: view.Rows[0][0]}
	}
	return p.printColumns(func(w io.Writer) { printResult(w, view) })
}

// addFlink gives the subcommands of jobs the flag --flink.
func (j *jobsCommand) addFlink(jobs *cobra.Command) {
	address := jobs.PersistentFlags().String("flink", "", "list, status and cancel: ask the Apache Flink cluster at `URL`")
	actions := map[string]func(context.Context, *flink.Client, []string) error{"list": j.listOnFlink, "status": j.statusOnFlink, "cancel": j.cancelOnFlink}
	for _, command := range jobs.Commands() {
		usual, action := command.RunE, actions[command.Name()]
		command.RunE = func(command *cobra.Command, args []string) error {
			switch {
			case !command.Flags().Changed("flink"):
				return usual(command, args)
			case command.Flags().Changed("server"):
				return errors.New("give either --server or --flink, not both")
			case action == nil:
				return errors.New("--flink works with list, status and cancel")
			}
			return work(func(ctx context.Context, args []string) error {
				return j.flinkSession(*address, func(cluster *flink.Client) error { return action(ctx, cluster, args) })
			})(command, args)
		}
	}
}

func viewOfFlinkJob(job flink.Job) jobView {
	return jobView{ID: job.ID, Name: job.Name, State: engine.State(job.State), Duration: job.Duration}
}

func pickFlinkJob(ctx context.Context, cluster *flink.Client, wanted string) (id string, _ error) {
	all, err := cluster.Jobs(ctx)
	if err != nil {
		return "", err
	}
	views := make([]jobView, len(all))
	for i, job := range all {
		views[i] = viewOfFlinkJob(job)
	}
	job, err := pickJob(views, wanted)
	return job.ID, err
}

func (j *jobsCommand) listOnFlink(ctx context.Context, cluster *flink.Client, _ []string) error {
	all, err := cluster.Jobs(ctx)
	if err != nil {
		return err
	}
	return j.printColumns(func(w io.Writer) {
		printCells(w, "ID", "NAME", "STATE", "TIME")
		for _, job := range all {
			printCells(w, job.ID, job.Name, string(job.State), viewOfFlinkJob(job).age())
		}
	})
}

func (j *jobsCommand) statusOnFlink(ctx context.Context, cluster *flink.Client, args []string) error {
	id, err := pickFlinkJob(ctx, cluster, args[0])
	if err != nil {
		return err
	}
	job, err := cluster.Job(ctx, id)
	if err != nil {
		return err
	}
	cause, err := cluster.LastFailure(ctx, id)
	if err != nil {
		return err
	}
	return j.printColumns(func(w io.Writer) {
		printCells(w, "job", job.Name+" ("+job.ID+")")
		printCells(w, "state", fmt.Sprintf("%s, after %s", job.State, viewOfFlinkJob(job).age()))
		if cause != "" {
			printCells(w, "last failure", monitor.Mask(cause))
		}
		printCells(w)
		printCells(w, "STATE", "SUBTASKS", "IN", "OUT", "VERTEX")
		for _, v := range job.Vertices {
			printCells(w, v.Status, fmt.Sprint(v.Parallelism), fmt.Sprint(v.Metrics.In), fmt.Sprint(v.Metrics.Out), v.Name)
		}
	})
}

func (j *jobsCommand) cancelOnFlink(ctx context.Context, cluster *flink.Client, args []string) error {
	id, err := pickFlinkJob(ctx, cluster, args[0])
	if err != nil {
		return err
	}
	state, err := cluster.Cancel(ctx, id)
	if err == nil {
		j.note("millrace: job %s is %s", visible(id), state)
	}
	return err
}
