package flink

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/monitor"
	"github.com/millrace/millrace/table"
)

const parallelismKey = "parallelism.default"

// Submission runs a script's statements in order. No text that it gives out, rows of queries aside, has the script's secrets.
type Submission struct {
	Client *Client
	Script *Script
	// Detach leaves the last statement's job running.
	Detach bool
	// Note is given what happens, and Print the result of each statement that has one.
	Note  func(string)
	Print func(*Result) error

	secrets *strings.Replacer
	// parallelism is the cluster's default. Flink runs a jar with 1 unless it is told another.
	parallelism string
	// declared are the statements so far that have changed the catalog.
	declared []Statement
}

// Run returns the id of a job that it has detached from. When the context ends, it cancels the running job.
func (s *Submission) Run(ctx context.Context) (detached string, err error) {
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(s.Script.Secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, secret, s.Script.Secrets[secret], strings.ReplaceAll(secret, "'", "''"), s.Script.Secrets[secret])
	}
	s.secrets = strings.NewReplacer(pairs...)
	if detached, err = s.run(ctx); err != nil {
		return "", maskedError{s.mask(err.Error()), err}
	}
	return detached, nil
}

type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

func (s *Submission) mask(text string) string { return monitor.Mask(s.secrets.Replace(text)) }
func (s *Submission) note(text string)        { s.Note(s.mask(text)) }

func (s *Submission) run(ctx context.Context) (detached string, err error) {
	if err := s.greet(ctx); err != nil {
		return "", err
	}
	for i, statement := range s.Script.Statements {
		last := i == len(s.Script.Statements)-1
		switch {
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case statement.Kind == table.Written && last && s.Detach:
			return s.start(ctx, statement)
		case statement.Kind == table.Written, statement.Kind == table.Rows:
			err = s.job(ctx, statement)
		case statement.Kind == table.Text:
			err = s.describe(ctx, statement)
		case last: // no job comes that would try it
			_, err = s.invoke(ctx, ask, statement, "")
		}
		if err != nil {
			return "", err
		}
		if statement.Defines {
			s.declared = append(s.declared, statement)
		}
	}
	if !slices.ContainsFunc(s.Script.Statements, func(s Statement) bool { return s.Kind != table.Done }) {
		s.note("the script has no job, and the cluster keeps none of its tables")
	}
	return "", nil
}

// greet checks that the cluster is one that the runner is built for, and learns its parallelism.
func (s *Submission) greet(ctx context.Context) error {
	overview, err := get[struct {
		Version string `json:"flink-version"`
		Free    int    `json:"slots-available"`
	}](ctx, s.Client, "/overview")
	switch {
	case err != nil:
		return err
	case overview.Version == "":
		return fmt.Errorf("%s does not answer as Flink does", s.Client.base.Host)
	case strings.HasPrefix(overview.Version, "1."):
		return fmt.Errorf("the cluster runs Flink %s, and this needs Flink 2", overview.Version)
	case overview.Free == 0:
		s.note("the cluster has no free slot now, so a job may have to wait for one")
	}
	config, err := get[[]struct{ Key, Value string }](ctx, s.Client, "/jobmanager/config")
	for _, setting := range config {
		if setting.Key == parallelismKey {
			s.parallelism = setting.Value
		}
	}
	return err
}

func startOf(s Statement) position { return position{s.Line, s.Column} }

func modeOf(s Statement) string {
	if s.Streaming {
		return "streaming"
	}
	return "batch"
}

func (s *Submission) invoke(ctx context.Context, action action, statement Statement, jobID string) (*Result, error) {
	in := invocation{action: action, settings: maps.Clone(statement.Settings), jobID: cmp.Or(jobID, newJobID())}
	in.settings["execution.runtime-mode"] = modeOf(statement)
	in.settings[parallelismKey] = cmp.Or(in.settings[parallelismKey], s.parallelism, "1")
	// The runner cannot wait for its job.
	in.settings["table.dml-sync"] = "false"
	delete(in.settings, "execution.attached")
	if action == query {
		in.settings["restart-strategy.type"] = "none" // a restart would drop the rows so far
	}
	sent := append(slices.Clip(s.declared), statement)
	for _, each := range sent {
		in.statements = append(in.statements, each.SQL)
	}
	// Flink would go on with a request that was given up, and its job and jar would be left behind.
	result, err := s.Client.invoke(context.WithoutCancel(ctx), in, s.note)
	if rejected, ok := errors.AsType[*rejection](err); ok {
		return nil, rejected.placed(startOf(sent[rejected.statement]))
	}
	return result, err
}

func newJobID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

func (s *Submission) describe(ctx context.Context, statement Statement) (err error) {
	result := &Result{Columns: []string{"key", "value"}}
	if strings.EqualFold(statement.SQL, "SET") {
		for _, key := range slices.Sorted(maps.Keys(statement.Settings)) {
			result.Rows = append(result.Rows, []string{"+I", key, connector.Masked(key, statement.Settings[key])})
		}
	} else if result, err = s.invoke(ctx, ask, statement, ""); err != nil {
		return err
	} else if result == nil {
		return fmt.Errorf("%s: the cluster gave no answer", startOf(statement))
	}
	for _, row := range result.Rows {
		for i, cell := range row {
			row[i] = s.mask(cell)
		}
	}
	return s.Print(result)
}

// start submits a statement's job.
func (s *Submission) start(ctx context.Context, statement Statement) (id string, err error) {
	id, action, remark := newJobID(), write, ""
	if statement.Kind == table.Rows {
		action, remark = query, "; its rows are printed when it ends, or after Ctrl-C"
	}
	if _, err := s.invoke(ctx, action, statement, id); err != nil {
		return "", err
	}
	s.note(fmt.Sprintf("line %d: job %s has started in %s mode%s", statement.Line, id, modeOf(statement), remark))
	if statement.Guessed != nil {
		why, _, _ := strings.Cut(statement.Guessed.Error(), "\n")
		s.note("that mode is Flink's default, since 'execution.runtime-mode' is not set and Millrace cannot plan the statement: " + why)
	}
	return id, nil
}

// job runs a statement's job to its end.
func (s *Submission) job(ctx context.Context, statement Statement) error {
	id, err := s.start(ctx, statement)
	if err != nil {
		return err
	}
	state, err := s.Client.follow(ctx, id, s.note)
	interrupted := context.Cause(ctx)
	if ctx = context.WithoutCancel(ctx); err != nil && interrupted != nil {
		if state, err = s.Client.Cancel(ctx, id); err != nil {
			s.note(fmt.Sprintf("job %s may still be running: %v", id, err))
		}
	}
	if err != nil {
		return cmp.Or(interrupted, err)
	}
	if state == failed {
		return s.failure(ctx, statement, id)
	}
	s.note(fmt.Sprintf("job %s is %s", id, state))
	if statement.Kind == table.Rows {
		err = s.printRows(ctx, statement, id, state)
	}
	if err = cmp.Or(err, interrupted); err == nil && state == canceled {
		return fmt.Errorf("%s: job %s was cancelled on the cluster", startOf(statement), id)
	}
	return err
}

func (s *Submission) failure(ctx context.Context, statement Statement, id string) error {
	var cause string
	err := s.Client.settle(ctx, id)
	if err == nil {
		cause, err = s.Client.LastFailure(ctx, id)
	}
	if err != nil {
		cause = "its cause cannot be had: " + err.Error()
	}
	return fmt.Errorf("%s: job %s has failed: %s", startOf(statement), id, cmp.Or(cause, "see the JobManager's log"))
}

func (s *Submission) printRows(ctx context.Context, statement Statement, id string, state State) error {
	if err := s.Client.settle(ctx, id); err != nil {
		return err
	}
	result, err := s.Client.rows(ctx, id)
	switch {
	case err != nil || result == nil && state == canceled:
		return err
	case result == nil:
		return fmt.Errorf("%s: the cluster has not kept the rows of job %s; INSERT them into a table", startOf(statement), id)
	}
	result.Changelog = statement.Streaming
	return s.Print(result)
}
