package session

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/streaming"
)

const (
	automaticMode = "automatic"
	batchMode     = "batch"
	streamingMode = "streaming"
)

// startsStreaming reports that the settings alone make statements streaming ones.
func (c Config) startsStreaming() bool {
	return c.mode == streamingMode || c.mode == automaticMode && (c.Recovery.Interval > 0 || c.Recovery.RestoreFrom != "")
}

// inEitherMode binds a statement, and again for streaming if the mode is open and the statement asks for that.
func inEitherMode[T any](s *scope, bind func() (T, error)) (T, error) {
	asked := false
	if s.shared = map[*object]binder.Relation{}; !s.streaming && s.state.config.mode == automaticMode {
		s.askStreaming = func() { asked = true }
	}
	result, err := bind()
	if err == nil || !asked {
		return result, err
	}
	s.streaming, s.askStreaming, *s.viewUses = true, nil, 0
	return bind()
}

// openSource opens a table for reading. One that a batch job cannot read asks for streaming.
func (s *scope) openSource(name string, t *table) (e endpoint, node *plan.Node, err error) {
	if e, err = s.open(name, t); err != nil {
		return e, nil, err
	}
	if node, err = e.sourceNode(t); s.askStreaming == nil {
		return e, node, err
	}
	if err == nil {
		err = checkBatchSource(node)
	}
	if err != nil {
		s.askStreaming()
	}
	return e, node, err
}

// checkBatchSource returns an error if a node is a source that only a streaming job can read.
func checkBatchSource(n *plan.Node) error {
	const remedy = "so it cannot be read in batch mode; SET '" + modeKey + "' = 'streaming'"
	op, _ := n.Op.(plan.Source)
	switch {
	case streaming.IsUnbounded(n):
		return fmt.Errorf("the table %s is unbounded, %s, or bound it, as 'number-of-rows' does for datagen", n.Name, remedy)
	case streaming.ChangelogOf(op.Source) != connector.Append:
		return fmt.Errorf("the table %s has updates, %s", n.Name, remedy)
	}
	return nil
}

// Streams reports whether the job that computes some nodes is a streaming one. A listing of the catalog never is.
func (c Config) Streams(roots ...*plan.Node) bool {
	streams := false
	for _, n := range plan.Walk(roots...) {
		switch op := n.Op.(type) {
		case plan.Source:
			_, listing := op.Source.(*constants)
			streams = streams || !listing && c.startsStreaming() || c.mode != batchMode && checkBatchSource(n) != nil
		case plan.Watermarks, plan.Table, plan.Windows, plan.Group, plan.TemporalJoin, plan.InTimeOrder, plan.SinkKey, streaming.Imported:
			return true
		}
	}
	return streams
}

// Plan returns the sinks that the engine is to run for those of a statement.
func (c Config) Plan(sinks []*plan.Node) ([]*plan.Node, error) {
	if c.Streams(sinks...) {
		return streaming.Lower(sinks, c.stream.Options)
	}
	for _, n := range plan.Walk(sinks...) {
		if err := checkBatchSource(n); err != nil {
			return nil, err
		}
	}
	return sinks, nil
}

// Export is [streaming.Export] with the session's settings.
func (c Config) Export(rows *plan.Node, changes bool) (node *plan.Node, timed bool, err error) {
	return streaming.Export(rows, c.stream.Options, changes)
}

// Final returns the rows that the changes of a streaming query leave in the end.
func Final(r binder.Relation) binder.Relation {
	r.Node = &plan.Node{Op: plan.Final{}, Inputs: []*plan.Node{r.Node}, Schema: r.Node.Schema}
	return r
}

// Fingerprint returns a short name for a text, however that is spaced. Checkpoints are found by it, so it never changes.
func Fingerprint(text string) string {
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(text), " ")))
	return fmt.Sprintf("%x", sum[:4])
}
