package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/spec"
)

// properties are what is known of how a step's rows are spread and ordered,
// which later steps reuse in place of an exchange or a sort.
type properties struct {
	// together lists columns such that rows equal in them are in one subtask.
	together []int
	// hashed is set if that subtask is the one that a Hash edge on together picks.
	hashed bool
	// order holds within each subtask.
	order []spec.SortKey
	// sequenced is set if the rows come from a global sort: they are in their
	// intended order when the subtasks' outputs are put end to end.
	sequenced bool
	// placed is set if the user chose the subtasks or their order, so that the next function must not be rebalanced.
	placed bool
}

// properties returns what holds at the consumer's end of the edge.
func (e Edge) properties() properties {
	switch e.Ship {
	case spec.Forward:
		return e.From.properties
	case spec.Concatenate:
		return properties{sequenced: true}
	case spec.Hash, spec.KeyGroup:
		return properties{together: e.Keys, hashed: true}
	case spec.Range:
		return properties{together: e.Keys}
	}
	return properties{}
}

// moved returns the properties after each column went to the position that to gives, or to -1.
func (p properties) moved(to func(int) int) properties {
	q := properties{sequenced: p.sequenced, placed: p.placed}
	if together := mapSlice(p.together, to); len(together) > 0 && !slices.Contains(together, -1) {
		q.together, q.hashed = together, p.hashed
	}
	for _, key := range p.order {
		if key.Column = to(key.Column); key.Column < 0 {
			break
		}
		q.order = append(q.order, key)
	}
	return q
}

// spread returns the properties without those of order.
func (p properties) spread() properties { return properties{together: p.together, hashed: p.hashed} }

func (p properties) sortedBy(keys []spec.SortKey) bool {
	return len(p.order) >= len(keys) && slices.Equal(p.order[:len(keys)], keys)
}

// anyEdge is the cheapest edge to a consumer that asks nothing of its rows.
func anyEdge(from *Step, parallelism int) Edge {
	switch {
	case from.Parallelism == parallelism:
		return Edge{From: from}
	case from.sequenced && parallelism == 1:
		return Edge{From: from, Ship: spec.Concatenate}
	}
	return Edge{From: from, Ship: spec.Rebalance}
}

// groupEdge is the cheapest edge that brings rows with equal keys together.
func groupEdge(from *Step, keys []int, parallelism int) Edge {
	if from.Parallelism == parallelism && len(from.together) > 0 &&
		!slices.ContainsFunc(from.together, func(c int) bool { return !slices.Contains(keys, c) }) {
		return Edge{From: from}
	}
	return hashEdge(from, keys, parallelism)
}

// hashEdge is the cheapest edge that sends each key where every other hashEdge sends it.
func hashEdge(from *Step, keys []int, parallelism int) Edge {
	if from.Parallelism == parallelism && (parallelism == 1 || from.hashed && slices.Equal(from.together, keys)) {
		return Edge{From: from}
	}
	if parallelism == 1 {
		return Edge{From: from, Ship: spec.Rebalance}
	}
	return Edge{From: from, Ship: spec.Hash, Keys: keys}
}
