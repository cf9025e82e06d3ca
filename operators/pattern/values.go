package pattern

import (
	"iter"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/rowcodec"
)

// Values describes the matching of Go values. The Input's Event columns are those of T.
type Values[T any] struct {
	Pattern Pattern
	Input   Input
	// Conditions has an element for each step.
	Conditions []Conditions[T]
	// Compare, if set, orders the events of a key that have the same time. Otherwise they keep their order of arrival.
	Compare func(a, b T) int
	// Open returns one subtask's receiver, which writes to out and to ctx.Stream.SideOutput.
	Open func(ctx *flow.Context, out flow.Output) (Receiver[T], error)
}

// Conditions are a step's. A nil Where takes every event, and a nil Until never ends the repeats.
type Conditions[T any] struct {
	Where, Until func(event T, earlier *Match[T]) (bool, error)
	// Iterative must be set if they read earlier. If not, each is called at most once for an event.
	Iterative bool
}

// Receiver takes one subtask's results. All but Found may be nil.
type Receiver[T any] struct {
	// Found takes a match, and TimedOut a partial one whose time ran out.
	Found, TimedOut func(m *Match[T]) error
	// Flush pushes what they have buffered. It precedes each watermark and snapshot.
	Flush func() error
	Close func() error
}

// Match is the events that a pattern's steps have taken. It is lent for one call; the events may be kept.
type Match[T any] struct {
	of    *values[T]
	match *match
	time  int64
	spans []span // read when first needed
}

// Time returns that of the event being tested, or the time at which the match was found or timed out.
func (m *Match[T]) Time() int64 { return m.time }

// Events yields the time and value of each event of the step at that position, in order.
func (m *Match[T]) Events(step int) iter.Seq2[int64, T] {
	return func(yield func(int64, T) bool) {
		if len(m.spans) == 0 {
			m.spans = m.of.key.appendSpans(m.spans, m.match)
		}
		for _, s := range m.spans {
			for i := s.first; int(s.step) == step && i <= s.last; i++ {
				if !yield(m.of.key.events[i].time, m.of.value(int(i))) {
					return
				}
			}
		}
	}
}

// Check says what is wrong with the pattern or with T, if anything.
func (v Values[T]) Check() error {
	if _, err := rowcodec.NewGo[T](); err != nil {
		return err
	}
	return v.pattern().Check()
}

func (v Values[T]) pattern() *Pattern {
	v.Pattern.Steps = slices.Clone(v.Pattern.Steps)
	for i, c := range v.Conditions {
		v.Pattern.Steps[i].until, v.Pattern.Steps[i].remember = c.Until != nil, c.Iterative
	}
	return &v.Pattern
}

// NewValues returns one subtask's operator, for a description that passed Check.
func NewValues[T any](v Values[T]) flow.Operator {
	return &operator{in: v.Input, machine: newMachine(v.pattern(), &values[T]{Values: v}), sorts: v.Compare != nil}
}

// values is the dialect of Go values.
type values[T any] struct {
	Values[T]
	receiver Receiver[T]
	codec    *rowcodec.Go[T]
	key      *matches
	decoded  []decoded[T] // by event, as far as any was needed
	sorting  []decoded[T]
	lent     Match[T]
	err      error // of decoding
}

type decoded[T any] struct {
	value T
	row   []byte // nil until the value is set
}

func (v *values[T]) open(ctx *flow.Context, out flow.Output, key *matches) (err error) {
	if v.codec, err = rowcodec.NewGo[T](); err != nil {
		return err
	}
	v.key = key
	v.receiver, err = v.Open(ctx, out)
	return err
}

func (v *values[T]) decode(d *decoded[T], row []byte) {
	d.row = row
	if _, err := v.codec.Decode(&d.value, row); err != nil {
		v.err = err
	}
}

func (v *values[T]) value(event int) T {
	if missing := event + 1 - len(v.decoded); missing > 0 {
		v.decoded = append(v.decoded, make([]decoded[T], missing)...)
	}
	d := &v.decoded[event]
	if d.row == nil {
		v.decode(d, v.key.events[event].row)
	}
	return d.value
}

func (v *values[T]) forget(from int) { v.decoded = v.decoded[:min(from, len(v.decoded))] }

func (v *values[T]) lend(m *match, time int64) *Match[T] {
	v.lent = Match[T]{v, m, time, v.lent.spans[:0]}
	return &v.lent
}

func (v *values[T]) holds(c condition, m *match) (bool, error) {
	test := v.Conditions[c.step()].Where
	if c.isUntil() {
		test = v.Conditions[c.step()].Until
	}
	if test == nil {
		return true, nil
	}
	newest := len(v.key.events) - 1
	holds, err := test(v.value(newest), v.lend(m, v.key.events[newest].time))
	return holds, v.failure(err)
}

// failure prefers an error of decoding to whatever that made the user's function return.
func (v *values[T]) failure(err error) error {
	if v.err != nil {
		return v.err
	}
	return err
}

func (v *values[T]) found(m *match, time int64) error {
	return v.failure(v.receiver.Found(v.lend(m, time)))
}

func (v *values[T]) timedOut(m *match, time int64) error {
	if v.receiver.TimedOut == nil {
		return nil
	}
	return v.failure(v.receiver.TimedOut(v.lend(m, time)))
}

func (v *values[T]) order(rows [][]byte) error {
	v.sorting = slices.Grow(v.sorting[:0], len(rows))[:len(rows)]
	for i, row := range rows {
		v.decode(&v.sorting[i], row)
	}
	slices.SortStableFunc(v.sorting, func(a, b decoded[T]) int { return v.Compare(a.value, b.value) })
	for i := range rows {
		rows[i] = v.sorting[i].row
	}
	return v.err
}

func (v *values[T]) flush() error { return callIfSet(v.receiver.Flush) }
func (v *values[T]) close() error { return callIfSet(v.receiver.Close) }

func callIfSet(f func() error) error {
	if f == nil {
		return nil
	}
	return f()
}
