package optimizer

import (
	"cmp"
	"math"
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
)

// Costs per byte of a row, relative to streaming it through a probe.
const (
	shipCost       = 1.5
	buildCost      = 3
	shareCost      = 0.5 // of making one table from the rows of all subtasks
	sortCost       = 0.4 // for each doubling of the rows
	mergeCost      = 0.7
	indexWidth     = 16  // bytes that a table's index adds to each row
	cachedDiscount = 0.1 // for work that an iteration does only once
)

// joinChoice is one way to run a join: left streams, and right is built or stored.
type joinChoice struct {
	Join
	left, right *Step
	swapped     bool
}

func (p *planner) planJoin(step *Step, op plan.Join, inputs []*Step, of []estimate) {
	orders := []joinChoice{{Join: Join{Join: op.Join}, left: inputs[0], right: inputs[1]}}
	if op.Kind != spec.LeftNotIn {
		orders = append(orders, joinChoice{Join{Join: swapSides(op.Join)}, inputs[1], inputs[0], true})
	}
	var choices []joinChoice
	for _, choice := range orders {
		for choice.Algorithm = SharedTable; choice.Algorithm <= SolutionLookup; choice.Algorithm++ {
			if choice.possible() && p.spans(choice, step.Parallelism) {
				choices = append(choices, choice)
			}
		}
	}
	if slices.ContainsFunc(choices, func(c joinChoice) bool { return c.follows(op.Hint) }) {
		choices = slices.DeleteFunc(choices, func(c joinChoice) bool { return !c.follows(op.Hint) })
	}
	best := slices.MinFunc(choices, func(a, b joinChoice) int {
		return cmp.Compare(a.cost(step.Parallelism)+p.copying(a), b.cost(step.Parallelism)+p.copying(b))
	})
	probe, build := of[0], of[1]
	if best.swapped {
		probe, build = build, probe
	}
	best.matched = matchedShare(pick(probe.columns, best.LeftKeys), build, best.RightKeys)
	best.covered = coversKeys(best.Join.Join, probe, build)
	p.applyJoin(step, best)
}

func (c joinChoice) possible() bool {
	switch c.Algorithm {
	case SharedTable:
		return len(c.LeftKeys) > 0
	case PartitionedTable, Merge:
		return len(c.LeftKeys) > 0 && c.Kind != spec.LeftNotIn
	case NestedLoops:
		return len(c.LeftKeys) == 0 && (!tracksRight(c.Kind) || c.Kind == spec.FullOuter)
	}
	state, ok := c.right.Op.(plan.State)
	return ok && state.IsSolution() && slices.Equal(c.RightKeys, state.Loop.SolutionKeys) &&
		!tracksRight(c.Kind) && c.Kind != spec.LeftNotIn
}

func (c joinChoice) follows(hint plan.JoinHint) bool {
	switch hint {
	case plan.BroadcastLeft, plan.BroadcastRight:
		return c.Algorithm == SharedTable && c.swapped == (hint == plan.BroadcastLeft)
	case plan.HashLeft, plan.HashRight:
		return c.Algorithm == PartitionedTable && c.swapped == (hint == plan.HashLeft)
	}
	return hint == plan.SortMerge && c.Algorithm == Merge
}

// tracksRight reports whether the output depends on which right rows matched.
func tracksRight(kind spec.JoinKind) bool {
	return kind == spec.RightOuter || kind == spec.FullOuter || kind == spec.RightSemi || kind == spec.RightAnti
}

func (c joinChoice) cost(parallelism int) float64 {
	inLoop := cmp.Or(c.left.Loop, c.right.Loop) != nil
	// once weighs what is done to a side before it streams or is read.
	once := func(side *Step) float64 {
		if inLoop && side.Loop == nil {
			return cachedDiscount * side.bytes()
		}
		return side.bytes()
	}
	prepare := func(side *Step, keys []int) (cost float64) {
		e := hashEdge(side, keys, parallelism)
		if e.Ship != spec.Forward {
			cost += shipCost
		}
		if c.Algorithm == Merge && !e.properties().sortedBy(plan.Ascending(keys)) {
			cost += buildCost + sortCost*math.Log2(side.Rows)
		}
		return cost * once(side)
	}
	table := once(c.right) * (1 + indexWidth/rowWidth(c.right.Schema))
	switch c.Algorithm {
	case SharedTable:
		return c.left.bytes() + (buildCost+shareCost)*table
	case PartitionedTable:
		return prepare(c.left, c.LeftKeys) + prepare(c.right, c.RightKeys) + c.left.bytes() + buildCost*table
	case Merge:
		return prepare(c.left, c.LeftKeys) + prepare(c.right, c.RightKeys) + mergeCost*(c.left.bytes()+c.right.bytes()) + once(c.right)/2
	case NestedLoops:
		return c.right.bytes()
	}
	return 0
}

func (s *Step) bytes() float64 { return s.Rows * rowWidth(s.Schema) }

func (p *planner) applyJoin(step *Step, c joinChoice) {
	if c.Algorithm == PartitionedTable && step.Parallelism == 1 && p.Workers == 0 {
		c.Algorithm = SharedTable // one table either way, and this kind can filter its probe side
	}
	step.Op = c.Join
	if c.Algorithm == SolutionLookup {
		step.Parallelism, step.Loop = c.right.Parallelism, c.right.Loop
	}
	left, right := hashEdge(c.left, c.LeftKeys, step.Parallelism), hashEdge(c.right, c.RightKeys, step.Parallelism)
	build := HashBuild{Join: c.Join, Reused: c.left.Loop != nil && c.right.Loop == nil}
	switch c.Algorithm {
	case SharedTable:
		left = anyEdge(c.left, step.Parallelism)
		step.addSide(p.shared(c.right, build))
	case PartitionedTable:
		step.addSide(p.after(right, build, step.Parallelism))
	case Merge:
		left = p.sorted(left, plan.Ascending(c.LeftKeys), step.Parallelism)
		right = p.sorted(right, plan.Ascending(c.RightKeys), step.Parallelism)
		step.addSide(p.after(right, Store{Why: "second input"}, step.Parallelism))
	case NestedLoops:
		// The work is in the output, so even a few left rows are worth spreading.
		left = Edge{From: c.left, Ship: spec.Rebalance}
		if c.Kind == spec.FullOuter {
			step.Parallelism = 1
		}
		step.addSide(p.shared(c.right, Store{Broadcast: true, Why: "broadcast"}))
	}
	arriving := p.connect(step, nil, left)
	// A shared table that spills moves rows between subtasks.
	if c.Algorithm != SharedTable && !tracksRight(c.Kind) {
		step.properties = arriving.spread().moved(positionIn(c.Output))
	}
}

// swapSides returns the join that gives the same output from exchanged inputs.
func swapSides(j spec.Join) spec.Join {
	moved := func(c int) int {
		if c < len(j.Left) {
			return c + len(j.Right)
		}
		return c - len(j.Left)
	}
	mirror := [...]spec.JoinKind{
		spec.Inner: spec.Inner, spec.FullOuter: spec.FullOuter,
		spec.LeftOuter: spec.RightOuter, spec.RightOuter: spec.LeftOuter,
		spec.LeftSemi: spec.RightSemi, spec.RightSemi: spec.LeftSemi,
		spec.LeftAnti: spec.RightAnti, spec.RightAnti: spec.LeftAnti,
	}
	swapped := spec.Join{
		Kind: mirror[j.Kind], Left: j.Right, Right: j.Left, LeftKeys: j.RightKeys, RightKeys: j.LeftKeys,
		Output: mapSlice(j.Output, moved),
	}
	if j.Condition != nil {
		swapped.Condition = j.Condition.Remap(moved)
	}
	return swapped
}
