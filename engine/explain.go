package engine

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
)

// PlanFormat is a way to write a plan. The wording of plans may change between releases.
type PlanFormat uint8

// The formats.
const (
	Text PlanFormat = iota
	JSON
	Graphviz // the optimized plan, with a box around each chain
)

// description is a job's plans, as every format shows them.
type description struct {
	Logical   []operatorView `json:"logicalPlan"`
	Rules     []string       `json:"rules"`
	Optimized []operatorView `json:"optimizedPlan"`
	Chains    []chainView    `json:"jobGraph"`
}

type operatorView struct {
	ID          int        `json:"id"`
	Kind        string     `json:"kind"`
	Name        string     `json:"name,omitempty"`
	Detail      string     `json:"detail,omitempty"`
	Site        string     `json:"site,omitempty"`
	Parallelism int        `json:"parallelism,omitempty"`
	Rows        int64      `json:"estimatedRows,omitempty"`
	StateID     string     `json:"stateId,omitempty"`
	Inputs      []edgeView `json:"inputs,omitempty"`
	Stats       *statsView `json:"stats,omitempty"`
}

// statsView is OperatorStats as a plan in JSON has them.
type statsView struct {
	ID          int    `json:"-"`
	Kind        string `json:"-"`
	Name        string `json:"-"`
	Parallelism int    `json:"-"`

	RowsIn     int64         `json:"rowsIn"`
	RowsOut    int64         `json:"rowsOut"`
	BadRows    int64         `json:"badRows"`
	LateRows   int64         `json:"lateRows,omitempty"`
	Time       time.Duration `json:"nanoseconds"`
	PeakMemory int64         `json:"peakMemory"`
	Spilled    int64         `json:"spilled"`
	Supersteps int           `json:"supersteps,omitempty"`
	Converged  bool          `json:"converged,omitempty"`
}

type edgeView struct {
	From int    `json:"from"`
	Ship string `json:"ship,omitempty"`
	Keys string `json:"keys,omitempty"`
	Mode string `json:"mode,omitempty"` // pipelined or materialized
}

type chainView struct {
	ID          int   `json:"id"`
	Parallelism int   `json:"parallelism"`
	Iterated    bool  `json:"iterated,omitempty"`
	Operators   []int `json:"operators"`
}

const (
	pipelined    = "pipelined"
	materialized = "materialized"
)

func describe(sinks []*plan.Node, graph *jobGraph) *description {
	d := &description{Rules: graph.Rules}
	ids := map[*plan.Node]int{}
	for i, n := range plan.Walk(sinks...) {
		ids[n] = i + 1
		view := operatorView{ID: i + 1, Name: n.Name, Site: n.Site}
		view.Kind, view.Detail = n.Op.Describe(n.InputSchemas())
		for _, input := range n.Inputs {
			view.Inputs = append(view.Inputs, edgeView{From: ids[input]})
		}
		d.Logical = append(d.Logical, view)
	}
	for _, step := range graph.Steps {
		d.Optimized = append(d.Optimized, describeStep(step))
	}
	for _, v := range graph.chains {
		view := chainView{ID: v.id, Parallelism: v.head().Parallelism, Iterated: v.head().Loop != nil}
		for _, step := range v.steps {
			view.Operators = append(view.Operators, step.ID)
		}
		d.Chains = append(d.Chains, view)
	}
	return d
}

func describeStep(step *optimizer.Step) operatorView {
	view := operatorView{ID: step.ID, Name: step.Name, Site: step.Site, Parallelism: step.Parallelism, Rows: int64(step.Rows), StateID: step.StateID}
	view.Kind, view.Detail = step.Describe()
	for _, e := range step.Inputs {
		view.Inputs = append(view.Inputs, edgeView{From: e.From.ID, Ship: e.Ship.String(), Keys: plan.Names(e.From.Schema, e.Keys), Mode: pipelined})
	}
	for _, side := range step.Sides {
		ship := spec.Forward
		if side.IsBroadcast() {
			ship = spec.Broadcast
		}
		view.Inputs = append(view.Inputs, edgeView{From: side.ID, Ship: ship.String(), Mode: materialized})
	}
	if iterate, ok := step.Op.(optimizer.Iterate); ok {
		for _, next := range iterate.Next {
			view.Inputs = append(view.Inputs, edgeView{From: next.ID, Ship: "feedback", Mode: materialized})
		}
	}
	return view
}

func (d *description) render(format PlanFormat) (string, error) {
	switch format {
	case Text:
		return d.text(), nil
	case JSON:
		text, err := json.MarshalIndent(d, "", "  ")
		return string(text) + "\n", err
	case Graphviz:
		return d.graphviz(), nil
	}
	return "", fmt.Errorf("plan format %d is none of engine.Text, engine.JSON and engine.Graphviz", format)
}

func (d *description) text() string {
	var s strings.Builder
	s.WriteString("== Logical plan ==\n")
	for _, op := range d.Logical {
		fmt.Fprintf(&s, "%3d %s%s", op.ID, op.title(), op.inputs())
		if op.Site != "" {
			fmt.Fprintf(&s, "  (%s)", op.Site)
		}
		s.WriteByte('\n')
	}
	s.WriteString("\n== Optimized plan ==\n")
	if len(d.Rules) > 0 {
		fmt.Fprintf(&s, "Rules: %s\n", strings.Join(d.Rules, ", "))
	}
	for _, op := range d.Optimized {
		fmt.Fprintf(&s, "%3d %s%s  (parallelism %d", op.ID, op.title(), op.inputs(), op.Parallelism)
		if op.Rows > 0 {
			fmt.Fprintf(&s, ", about %d rows", op.Rows)
		}
		if op.StateID != "" {
			fmt.Fprintf(&s, ", state %s", op.StateID)
		}
		s.WriteString(")\n")
		if op.Stats != nil {
			fmt.Fprintf(&s, "      %s\n", op.Stats.summary())
		}
	}
	s.WriteString("\n== Job graph ==\n")
	for _, c := range d.Chains {
		var steps []string
		for _, id := range c.Operators {
			steps = append(steps, fmt.Sprintf("%s #%d", d.Optimized[id-1].Kind, id))
		}
		fmt.Fprintf(&s, "%s: %s%s\n", c.title(), strings.Join(steps, ", "), d.Optimized[c.Operators[0]-1].inputs())
	}
	return s.String()
}

func (d *description) graphviz() string {
	quoted := func(lines ...string) string {
		escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "&", "&amp;").Replace(strings.TrimSpace(strings.Join(lines, "\n")))
		return `"` + escaped + `"`
	}
	var s strings.Builder
	s.WriteString("digraph job {\n  node [shape=box];\n")
	for _, c := range d.Chains {
		fmt.Fprintf(&s, "  subgraph cluster_%d {\n    label=%s;\n", c.ID, quoted(c.title()))
		for _, id := range c.Operators {
			op := d.Optimized[id-1]
			fmt.Fprintf(&s, "    n%d [label=%s];\n", id, quoted(op.title(), op.Stats.summary()))
		}
		s.WriteString("  }\n")
	}
	for _, op := range d.Optimized {
		for _, e := range op.Inputs {
			fmt.Fprintf(&s, "  n%d -> n%d [label=%s];\n", e.From, op.ID, quoted(e.how()))
		}
	}
	s.WriteString("}\n")
	return s.String()
}

func (c chainView) title() string {
	if c.Iterated {
		return fmt.Sprintf("Chain %d, parallelism %d, in each superstep", c.ID, c.Parallelism)
	}
	return fmt.Sprintf("Chain %d, parallelism %d", c.ID, c.Parallelism)
}

func (op operatorView) title() string {
	title := op.Kind
	if op.Name != "" {
		title += fmt.Sprintf(" %q", op.Name)
	}
	if op.Detail != "" {
		title += ": " + op.Detail
	}
	return title
}

func (op operatorView) inputs() string {
	if len(op.Inputs) == 0 {
		return ""
	}
	var inputs []string
	for _, e := range op.Inputs {
		inputs = append(inputs, strings.TrimSpace(fmt.Sprintf("#%d %s", e.From, e.how())))
	}
	return "  <- " + strings.Join(inputs, ", ")
}

func (e edgeView) how() string {
	how := e.Ship
	if e.Keys != "" {
		how += "[" + e.Keys + "]"
	}
	if e.Mode == materialized {
		how += " " + materialized
	}
	return how
}

func (s *statsView) summary() string {
	if s == nil {
		return ""
	}
	text := fmt.Sprintf("rows in %d, out %d; time %s; memory %s; spilled %s",
		s.RowsIn, s.RowsOut, s.Time.Round(time.Microsecond), memory.FormatSize(s.PeakMemory), memory.FormatSize(s.Spilled))
	if s.BadRows > 0 {
		text += fmt.Sprintf("; bad rows %d", s.BadRows)
	}
	if s.Supersteps > 0 {
		text += fmt.Sprintf("; supersteps %d, converged %t", s.Supersteps, s.Converged)
	}
	return text
}
