package streaming

import (
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/direct"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
)

// upserter is a node whose operator has a cheaper form that emits no UpdateBefore rows.
type upserter struct {
	node *plan.Node
	make func() flow.Operator
}

// discards reports a sink such as blackhole, which as in Flink asks for no UpdateBefore rows.
func discards(sink connector.Sink) bool {
	s, ok := sink.(direct.Sink)
	return ok && s.Discards
}

// omitUpdateBefore gives the cheaper form to each operator whose rows go, through projections, only to a sink that ignores those rows.
func omitUpdateBefore(sinks []*plan.Node, upserted []stream) {
	consumers := map[*plan.Node]int{}
	for _, n := range plan.Walk(sinks...) {
		for _, input := range n.Inputs {
			consumers[input]++
		}
	}
	for _, s := range upserted {
		n := s.node
		for _, ok := n.Op.(plan.Project); ok && consumers[n] == 1; _, ok = n.Op.(plan.Project) {
			n = n.Inputs[0]
		}
		if u := s.lastUpdater; u != nil && u.node == n && consumers[n] == 1 {
			op := n.Op.(plan.Stream)
			op.New, op.Detail = u.make, op.Detail+", without UpdateBefore"
			n.Op = op
		}
	}
}
