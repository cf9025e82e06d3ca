package streamagg

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

// pane is one key's rows in one window.
type pane struct {
	start, end int64
	rows       []row
	fired      bool
}

// model is Flink's general window operator.
type model struct {
	t         *testing.T
	calls     []Call
	lateness  int64
	assign    func(time int64) []pane
	merges    bool
	bare      bool
	panes     []*pane
	watermark int64
	out, late []row
}

func (m *model) add(r row) {
	skipped := true
	for _, p := range m.assign(timeOf(r)) {
		start, end := p.start, p.end
		joins := func(q *pane) bool {
			return textOf(q.rows[0], cKey) == textOf(r, cKey) && (q.start == start && q.end == end || m.merges && q.start <= end && start <= q.end)
		}
		slices.SortStableFunc(m.panes, func(a, b *pane) int { return cmp.Compare(a.start, b.start) })
		for _, q := range m.panes {
			if joins(q) {
				first := p.rows == nil
				if p.start, p.end, p.rows = min(p.start, q.start), max(p.end, q.end), append(p.rows, q.rows...); first {
					p.rows = append(p.rows, r)
				}
			}
		}
		if p.end-1+m.lateness <= m.watermark {
			continue
		}
		if p.rows == nil {
			p.rows = []row{r}
		}
		if m.panes, skipped = append(slices.DeleteFunc(m.panes, joins), &p), false; p.end-1 <= m.watermark {
			m.fire(&p)
		}
	}
	if skipped && timeOf(r)+m.lateness <= m.watermark {
		m.late = append(m.late, r)
	}
}

func (m *model) fire(p *pane) {
	bounds := row{timeAt(p.start), timeAt(p.end)}
	if p.fired = true; !m.bare {
		m.out = append(m.out, slices.Concat(p.rows[0][:1], resultsOf(m.t, m.calls, p.rows), bounds))
		return
	}
	for _, r := range p.rows {
		m.out = append(m.out, slices.Concat(r, bounds))
	}
}

func (m *model) advance(watermark int64) {
	m.watermark = watermark
	for _, p := range m.panes {
		if !p.fired && p.end-1 <= watermark {
			m.fire(p)
		}
	}
	m.panes = slices.DeleteFunc(m.panes, func(p *pane) bool { return p.end-1+m.lateness <= watermark })
}

// compare runs a random stream, with pauses, through the operator and the model.
func (m *model) compare(r *trial, disorder int64) {
	t, now, late := m.t, int64(-150), 0
	m.watermark = flow.MinTime
	for step := 30; step >= 0; step-- {
		var rows []row
		for range r.rng.IntN(10) {
			now += r.rng.Int64N(3) + 70*int64(r.rng.IntN(50)/49)
			rows = append(rows, randomRow(r.rng, now-r.rng.Int64N(disorder+1)))
			m.add(rows[len(rows)-1])
		}
		r.push(rows)
		watermark := max(m.watermark, now-1-r.rng.Int64N(12))
		if step == 0 {
			watermark = flow.MaxTime
		}
		m.advance(watermark)
		r.Yielding = r.rng.IntN(4) == 0
		r.Advance(watermark)
		r.Yielding = false
		r.maybeRestart(15)
		r.Advance(watermark)
		require.Equal(t, watermark, r.Emitted)
		for _, out := range r.Rows {
			if out.Port == 0 {
				require.Equal(t, int64(out.Values[len(out.Values)-1].Int.Lo)/1000-1, out.Time)
			}
		}
		got, side := drain(r.Harness)
		requireSameRows(t, m.out, got)
		requireSameRows(t, m.late, side)
		m.out, m.late, late = nil, nil, late+len(side)
	}
	require.EqualValues(t, late, r.Context.Metrics.LateRows.Load())
	requireNoState(t, r.Harness)
	r.End()
	require.Empty(t, r.Rows)
}

func timing(lateness int64) Timing {
	return Timing{Time: cTime, Bounds: vector.Timestamp.Type(), Lateness: lateness, LatePort: 1, Stamp: true}
}

func panesOf(w window.Spec) func(int64) []pane {
	return func(time int64) (panes []pane) {
		for start := time - w.Size + 1; start <= time; start++ {
			if !w.Cumulates && (start-w.Offset)%w.Slide == 0 {
				panes = append(panes, pane{start: start, end: start + w.Size})
			}
			for end := start + w.Slide; w.Cumulates && (start-w.Offset)%w.Size == 0 && end <= start+w.Size; end += w.Slide {
				if end > time {
					panes = append(panes, pane{start: start, end: end})
				}
			}
		}
		return panes
	}
}

var shapes = []window.Spec{
	{Size: 10, Slide: 10, Offset: 3}, {Size: 1, Slide: 1}, {Size: 10, Slide: 5}, {Size: 20, Slide: 4, Offset: -1}, {Size: 23, Slide: 7},
	{Size: 4, Slide: 9, Offset: 2}, {Size: 24, Slide: 6, Offset: 5, Cumulates: true},
}

func TestWindowsEqualTheReference(t *testing.T) {
	seed := 0
	for _, shape := range shapes {
		for set, calls := range callSets(t) {
			for _, lateness := range []int64{0, 8} {
				seed++
				t.Run(fmt.Sprint(shape, " set ", set, " lateness ", lateness), func(t *testing.T) {
					s := Window{Aggregation: Aggregation{Input: input, Keys: []int{cKey}, Calls: calls}, Timing: timing(lateness), Windows: shape}
					r, disorder := newTrial(t, seed, s.New), int64(25)
					if r.Context.Checkpointed = seed%3 > 0; set >= firstOrderedSet && shape.Overlaps() {
						disorder = 0 // slices merge in the order of time
					}
					(&model{t: t, calls: calls, lateness: lateness, assign: panesOf(shape)}).compare(r, disorder)
				})
			}
		}
	}
}

func TestSessionsEqualTheReference(t *testing.T) {
	sets := callSets(t)
	for seed := range 6 * (len(sets) + 1) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := Session{Aggregation: Aggregation{Input: input, Keys: []int{cKey}}, Timing: timing(int64(seed % 2 * 15)), Gap: int64(3 + seed%3*3)}
			if s.Rows = seed/6 == len(sets); !s.Rows {
				s.Calls = sets[seed/6]
			}
			assign := func(time int64) []pane { return []pane{{start: time, end: time + s.Gap}} }
			(&model{t: t, calls: s.Calls, lateness: s.Lateness, assign: assign, merges: true, bare: s.Rows}).compare(newTrial(t, seed, s.New), 25)
		})
	}
}

func TestWindowsForgetRetractedRows(t *testing.T) {
	for seed := range 3 * len(shapes) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			shape, calls := shapes[seed%len(shapes)], callSets(t)[1+seed/len(shapes)]
			r := newTrial(t, seed, Window{Aggregation: Aggregation{input, []int{cKey}, calls, true}, Timing: timing(0), Windows: shape}.New)
			var live []row
			for range 8 {
				r.Push(changes(r.rng, &live, 20, true, func() row { return randomRow(r.rng, r.rng.Int64N(40)) }))
				r.Push(changes(r.rng, &live, 3, false, func() row { return randomRow(r.rng, r.rng.Int64N(40)) }))
			}
			r.End()
			m := model{t: t, calls: calls, assign: panesOf(shape), watermark: flow.MinTime}
			for _, each := range live {
				m.add(each)
			}
			m.advance(flow.MaxTime)
			got, _ := drain(r.Harness)
			requireSameRows(t, m.out, got)
			requireNoState(t, r.Harness)
		})
	}
}
