package streaming

import (
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/changelog"
)

// sink gives a sink the kinds of rows that it accepts, with all changes of a key at one writer.
func (l *lowering) sink(n *plan.Node) *plan.Node {
	op, rows := n.Op.(plan.Sink), n.Inputs[0]
	declared, hasKey := rows.Op.(plan.SinkKey)
	if hasKey {
		rows = rows.Inputs[0]
	}
	in := l.ordered(rows)
	op.Streaming, op.Changelog = true, ChangelogOf(op.Sink)
	switch {
	case !in.updates():
		if hasKey && op.Changelog == connector.Upsert {
			in.keepOrder() // the last row of a key wins
			in = partitioned(n, declared.Key, in)
		}
		op.Changelog = connector.Append
	case op.Changelog == connector.Append && n.Name == "":
		refuse(n, "the sink takes only inserts, and the query's rows are updated by %s; make it a connector.Updating, or write the final rows", in.updater)
	case op.Changelog == connector.Append:
		refuse(n, "the table %s takes only inserts, and the query's rows are updated by %s. Write to a table that takes updates, such as one with a "+
			"PRIMARY KEY in a database or with 'format' = 'debezium-json'; or group and join by window; or, for bounded input, SET 'execution.runtime-mode' = 'batch'",
			n.Name, in.updater)
	case op.Changelog == connector.Upsert && !hasKey:
		refuse(n, "the table %s takes updates by key, so it needs a PRIMARY KEY: the query's rows are updated by %s", n.Name, in.updater)
	case op.Changelog == connector.Upsert:
		in = l.upserts(n, declared.Key, in)
	case discards(op.Sink):
		l.upserted = append(l.upserted, in)
	case hasKey:
		in = partitioned(n, declared.Key, in)
	case n.Parallelism > 0 && in.keyed:
		in = partitioned(n, in.key, in)
	case n.Parallelism > 0:
		in = partitioned(n, plan.Span(0, len(in.roles)), in)
	}
	out := onto(n, in)
	out.Op = op
	return out
}

// ordered is lower for rows whose order will be seen.
func (l *lowering) ordered(n *plan.Node) stream {
	s := l.lower(n)
	if s.unsorted != nil {
		refuseSort(s.unsorted)
	}
	return s
}

// partitioned sends each key to one of the sink's writers.
func partitioned(sink *plan.Node, key []int, in stream) stream {
	op := plan.Partition{Ship: spec.Hash, Keys: plan.Ascending(key)}
	if len(key) > 0 {
		in.node = &plan.Node{Op: op, Inputs: []*plan.Node{in.node}, Schema: in.schema(), Parallelism: sink.Parallelism}
	} else { // the one row that there is comes from one subtask
		sink.Parallelism = 1
	}
	return in
}

// upserts returns a retract changelog as upserts by a key.
func (l *lowering) upserts(sink *plan.Node, key []int, in stream) stream {
	if l.Materialize == Never || l.Materialize == Auto && in.keyed && sameSet(in.key, key) {
		l.upserted = append(l.upserted, in)
		in.node = stateless(sink, "DropUpdateBefore", "changelog: upsert "+by(in.schema(), key), in.schema(), in, changelog.NewDropUpdateBefore)
		return partitioned(sink, key, in)
	}
	s := changelog.Materialize{Input: in.schema(), Key: key, TTL: l.TTL.Milliseconds()}
	out := operator{title: "Materialize", keys: [][]int{key}, schema: s.Input, make: func() flow.Operator { return changelog.NewMaterialize(s) }}.apply(sink, in)
	op := out.node.Op.(plan.Stream)
	op.Detail = "changelog: upsert " + by(s.Input, key)
	out.node.Op, out.node.Parallelism = op, sink.Parallelism
	return out
}
