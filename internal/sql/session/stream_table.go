package session

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/streaming"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/join/streamjoin"
)

// streamOptions are the options of a table that mean the same for every connector.
type streamOptions struct {
	watermarks spec.Watermarks
	cache      streamjoin.Cache
}

func streamOptionsOf(o *connector.Options, config streamConfig) (s streamOptions) {
	const prefix = "scan.watermark."
	s.watermarks.Idle = o.Duration(prefix+"idle-timeout", config.idle)
	s.watermarks.MaxDrift = o.Duration(prefix+"alignment.max-drift", 0)
	s.watermarks.MaxAhead = o.Duration(prefix+"max-ahead", 0)
	// Watermarks always follow each row, and all the sources of a job are aligned at once.
	o.Choice(prefix+"emit.strategy", "on-periodic", "on-event")
	o.Lookup(prefix + "alignment.group")
	o.Duration(prefix+"alignment.update-interval", 0)
	s.cache = cacheOf(o)
	return s
}

func cacheOf(o *connector.Options) (c streamjoin.Cache) {
	const prefix = "lookup.partial-cache."
	millis := func(key string) int64 { return o.Duration(key, 0).Milliseconds() }
	c.MaxRows = o.Int(firstSet(o, prefix+"max-rows", "lookup.cache.max-rows"), 0, 1, math.MaxInt64)
	c.ExpireAfterWrite, c.ExpireAfterAccess = millis(firstSet(o, prefix+"expire-after-write", "lookup.cache.ttl")), millis(prefix+"expire-after-access")
	c.Misses = o.Bool(firstSet(o, prefix+"cache-missing-key", "lookup.cache.caching-missing-key"), true)
	_, older := o.Lookup("lookup.cache.max-rows")
	c.Enabled = o.Choice("lookup.cache", "NONE", "PARTIAL") == "PARTIAL" || older
	return c
}

func (w *watermark) isFromSource() bool {
	call, ok := w.tree.(*syntax.Call)
	return ok && call.Name == "SOURCE_WATERMARK" && len(call.Args) == 0
}

func positionsOf(names []string, columns []types.Column) []int {
	positions := make([]int, len(names))
	for i, name := range names {
		positions[i] = slices.Index(namesOf(columns), name)
	}
	return positions
}

// declare returns the rows of a table with its watermarks, and with what a streaming plan must know of its changes.
func (s *scope) declare(e endpoint, t *table, r binder.Relation, source connector.Source) (node *plan.Node, err error) {
	op := plan.Table{
		Name: e.Name, Changelog: streaming.ChangelogOf(source), Key: positionsOf(t.primaryKey, r.Columns),
		Repeats: s.state.config.stream.repeats, Cache: e.stream.cache,
	}
	if node = r.Node; t.watermark != nil {
		op.Time = positionsOf([]string{t.watermark.column}, r.Columns)
		e.stream.watermarks.Time = op.Time[0]
		if node, err = s.watermarked(r, t.watermark, e.stream.watermarks); err != nil {
			return nil, fmt.Errorf("WATERMARK: %w", err)
		}
		node.Name = e.Name
	}
	if op.Changelog == connector.Append && len(op.Key) == 0 && !op.Cache.Enabled {
		return node, nil
	}
	return &plan.Node{Op: op, Inputs: []*plan.Node{node}, Schema: node.Schema}, nil
}

func (s *scope) watermarked(r binder.Relation, w *watermark, marks spec.Watermarks) (*plan.Node, error) {
	if w.isFromSource() {
		return nil, errors.New("no connector has a SOURCE_WATERMARK(); write one such as " + w.column + " - INTERVAL '5' SECOND")
	}
	value, err := s.bind(&w.expression, r.Columns)
	if err != nil {
		return nil, err
	}
	over := func(n *plan.Node) *plan.Node {
		return &plan.Node{Op: plan.Watermarks{Watermarks: marks}, Inputs: []*plan.Node{n}, Schema: n.Schema}
	}
	if column, shift, ok := functions.ShiftedColumn(value.Expr); ok && shift <= 0 {
		marks.Mark, marks.Delay = column, -shift
		return over(r.Node), nil
	}
	columns := plan.ColumnsOf(r.Node.Schema, plan.Span(0, len(r.Columns)))
	marks.Mark = len(columns)
	return plan.NewProject(over(plan.NewProject(r.Node, append(slices.Clip(columns), value.Expr), nil)), columns, nil), nil
}
