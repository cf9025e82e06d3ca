package streamagg

import (
	"fmt"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// ranks numbers the rows of each partition. In processing time no rows are peers.
type ranks struct {
	table state.Table
	calls []spec.OverCall
	ties  bool
	out   builders
}

// The words of a partition's ranks.
const (
	rowNumberAt = iota
	rankAt
	denseRankAt
	rankedTimeAt
	rankWords
)

var rankWordOf = map[string]int{spec.RowNumber: rowNumberAt, spec.Rank: rankAt, spec.DenseRank: denseRankAt}

func (o *overOperator) addRanks(calls []spec.OverCall, fields vector.Schema) error {
	table, err := o.table("ranks", rankWords, "ranks")
	o.addStage(&ranks{table, calls, !o.byClock(), newBuilders(o.ctx.Memory, fields)}, table)
	return err
}

func (r *ranks) compute(dst columns, b *vector.Batch, keys columns, times []int64) (columns, error) {
	ids, err := r.table.Upsert(0, keys, nil, b.Len)
	if err != nil {
		return nil, err
	}
	g, wanted := groupsOf(r.table, ids), make([]int, 0, rankWords)
	for _, c := range r.calls {
		wanted = append(wanted, rankWordOf[c.Name])
	}
	r.out.reset()
	for i, id := range ids {
		words := g.Words[int(id)*g.Stride:][:rankWords]
		if words[rowNumberAt]++; !r.ties || words[rankAt] == 0 || words[rankedTimeAt] != uint64(times[i]) {
			words[rankAt], words[denseRankAt], words[rankedTimeAt] = words[rowNumberAt], words[denseRankAt]+1, uint64(times[i])
		}
		for c, at := range wanted {
			vector.Append(r.out[c], words[at])
		}
	}
	return r.out.lend(dst), nil
}

// growingEnds are the ends that a frame with no start can have. Checkpoints name tables by their positions.
var growingEnds = []spec.Bound{spec.RowsAway(0), {Kind: spec.Peer}, spec.RowsAway(-1)}

// growing computes the calls over a frame with no start. It works in rounds, each
// of which takes the next row of every partition, or the next peers.
type growing struct {
	acc           *accumulators
	table         state.Table
	peers, before bool // the frame ends after the row's peers, or before the row

	rounds, ends, order, places []int32
	round                       subset
	collected, out              builders
	results                     columns
}

// Within a batch, a partition's own words have its number of rounds so far, and the time of the last.
const (
	roundsAt = rowsAt + 1 + iota
	roundTimeAt
)

func (o *overOperator) addGrowing(end int, calls []spec.OverCall, fields vector.Schema) (err error) {
	a := Aggregation{Input: o.spec.Input, Keys: o.spec.Partition}
	for _, c := range calls {
		if c.Custom == nil && c.Name == spec.FrameStart {
			c.Name = "any"
		}
		a.Calls = append(a.Calls, Call{Call: c.Call, Distinct: c.Distinct})
	}
	s := &growing{
		peers: growingEnds[end].Kind == spec.Peer && !o.byClock(), before: growingEnds[end] == spec.RowsAway(-1),
		collected: newBuilders(o.ctx.Memory, fields), out: newBuilders(o.ctx.Memory, fields),
	}
	if s.acc, err = newAccumulators(o.ctx, a, usage{partition: len(a.Keys), ownWords: 2, readsEmpty: s.before, prefix: fmt.Sprint("frame-", end, "-")}); err != nil {
		return err
	}
	s.table, err = s.acc.table("totals", "unbounded")
	o.addStage(s, append(s.acc.distinctTables(), s.table)...)
	return err
}

func (s *growing) compute(dst columns, b *vector.Batch, keys columns, times []int64) (columns, error) {
	ids, err := s.table.Upsert(0, keys, nil, b.Len)
	if err != nil {
		return nil, err
	}
	g, rounds := groupsOf(s.table, ids), sized(&s.rounds, len(ids))
	for i, id := range ids {
		count, time := g.word(id, roundsAt), g.word(id, roundTimeAt)
		if !s.peers || *count == 0 || *time != uint64(times[i]) {
			*count, *time = *count+1, uint64(times[i])
		}
		rounds[i] = int32(*count - 1)
	}
	for _, id := range ids {
		*g.word(id, roundsAt) = 0
	}
	sortByClass(rounds, &s.order, &s.places, &s.ends)
	s.collected.reset()
	var from int32
	for _, to := range s.ends {
		s.round.of(b)
		for _, row := range s.order[from:to] {
			s.round.add(ids[row], row)
		}
		if err := s.step(g.with(s.round.ids)); err != nil {
			return nil, err
		}
		from = to
	}
	s.results = s.collected.lend(s.results[:0])
	return s.out.take(dst, s.results, s.places), nil
}

func (s *growing) step(g groups) (err error) {
	if !s.before {
		if err := s.acc.update(0, g, &s.round.batch); err != nil {
			return err
		}
	}
	if s.results, err = s.acc.results(s.results[:0], g); err != nil {
		return err
	}
	if s.collected.appendRows(s.results, vector.Sequence(len(g.IDs))); s.before {
		return s.acc.update(0, g, &s.round.batch)
	}
	return nil
}

// sortByClass orders rows stably by their classes, which first appear in ascending order from 0.
// It sets the rows in order, the place of each row there, and the end of each class.
func sortByClass(classes []int32, order, places, ends *[]int32) {
	starts := (*ends)[:0]
	for _, class := range classes {
		if int(class) == len(starts) {
			starts = append(starts, 0)
		}
		starts[class]++
	}
	var total int32
	for class, count := range starts {
		starts[class], total = total, total+count
	}
	sorted, at := sized(order, len(classes)), sized(places, len(classes))
	for row, class := range classes {
		sorted[starts[class]], at[row] = int32(row), starts[class]
		starts[class]++
	}
	*ends = starts
}
