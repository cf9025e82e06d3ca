// Package direct makes sinks whose rows take effect as they are written, with nothing to commit or undo.
package direct

import (
	"context"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/vector"
)

// Sink is a connector.Sink.
type Sink struct {
	Name string
	// Open returns the function that takes one subtask's batches.
	Open func(task *connector.Task) func(*vector.Batch) error
	// Unordered lets sorted rows come through several writers.
	Unordered bool
	// Accepts is the kinds of rows that the sink takes.
	Accepts connector.Changelog
	// Discards is set if no row has any effect.
	Discards bool
	// Traits say where it runs on a cluster.
	Traits spread.Traits
}

// Discard returns a sink that drops its rows, after all their columns have been computed.
func Discard(name string) Sink {
	return Sink{Name: name, Unordered: true, Accepts: connector.Retract, Discards: true, Traits: spread.Traits{Spreads: true, Undoes: true}, Open: func(*connector.Task) func(*vector.Batch) error {
		return func(*vector.Batch) error { return nil }
	}}
}

func (s Sink) String() string { return s.Name }

// KeepsOrder implements connector.OrderedSink.
func (s Sink) KeepsOrder() bool { return s.Unordered }

// Changelog implements connector.Updating.
func (s Sink) Changelog() connector.Changelog { return s.Accepts }

// ClusterTraits returns Traits.
func (s Sink) ClusterTraits() spread.Traits { return s.Traits }

// Begin implements connector.Sink.
func (s Sink) Begin(context.Context, connector.Write) (connector.Committer, error) {
	return committer(s.Open), nil
}

type committer func(task *connector.Task) func(*vector.Batch) error

func (c committer) NewWriter(task *connector.Task) (connector.Writer, error) {
	return writer(c(task)), nil
}

func (committer) Prepare() error { return nil }
func (committer) Commit() error  { return nil }
func (committer) Abort() error   { return nil }

type writer func(*vector.Batch) error

func (w writer) Write(batch *vector.Batch) error { return w(batch) }
func (writer) Close() error                      { return nil }
