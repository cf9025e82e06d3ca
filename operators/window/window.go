// Package window is DataStream's general window operator: any assigner, trigger, evictor and function.
//
// A pane is one key's part of one window. Its list holds records or one accumulator, and its words the
// window, the trigger's state and its timers. A batch of rows is first turned into steps, which
// need no pane; then all the panes are found at once, and the steps are taken in order.
//
// The entry points take internal types: they serve the APIs, and are not for outside use.
package window

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

// Kind is how rows are assigned to windows.
type Kind uint8

// The kinds. A session's gap is fixed, and a dynamic session's is in a column.
const (
	Global Kind = iota
	Fixed
	Session
	DynamicSession
)

// Domain is a kind of time.
type Domain uint8

// The domains.
const (
	EventTime Domain = iota
	ProcessingTime
)

// Assigner describes windows. A global window is in event time, and is complete when the input ends.
type Assigner struct {
	Kind    Kind
	Domain  Domain
	Windows window.Spec // if Fixed
	Gap     int64       // of a Session
}

// Merges reports whether windows can join.
func (a Assigner) Merges() bool { return a.Kind >= Session }

// String describes the windows. Checkpoints store it, so it must not change.
func (a Assigner) String() string {
	text := [...]string{Global: "global", Fixed: "", Session: "sessions", DynamicSession: "sessions"}[a.Kind]
	if a.Kind == Fixed {
		text = a.Windows.String()
	}
	if a.Domain == ProcessingTime {
		text += " in processing time"
	}
	return text
}

// Spec describes a window operator, whose input is keyed by Keys.
type Spec struct {
	Assigner
	Input vector.Schema
	Keys  []int
	// GapColumn is the Duration column of a DynamicSession.
	GapColumn int
	// Timed says that the input has event times.
	Timed    bool
	Lateness int64
	// LatePort, unless 0, is the side output that gets late rows unchanged.
	LatePort int
	// NewTrigger and NewFunction are called for each subtask.
	NewTrigger  func() Trigger
	NewFunction func() Function
}

// Stamps reports whether the output has event times.
func (s Spec) Stamps() bool { return s.Timed && s.Domain == EventTime }

// New returns one subtask's operator.
func (s Spec) New() flow.Operator {
	return &operator{spec: s, trigger: s.NewTrigger(), function: s.NewFunction()}
}

// Action is what a trigger asks for.
type Action uint8

// The actions, which combine. Purge drops the contents, and keeps the window.
const (
	Fire Action = 1 << iota
	Purge
)

// Trigger decides when a pane fires. Any of its functions may be nil.
type Trigger struct {
	// Begin is given each batch, and OnRow then the position of a row among the selected ones.
	Begin      func(batch *vector.Batch) error
	OnRow      func(p *Pane, i int) Action
	OnTimer    func(p *Pane, time int64, domain Domain) Action
	OnComplete func(p *Pane) Action
	// Merge combines the states of two sessions. Without it they are added up.
	Merge func(a, b State) State
	// Purges adds Purge to every Fire.
	Purges bool
}

// Function keeps the contents of panes, and computes their results.
type Function interface {
	// open returns the schema of the rows in panes.
	open(ctx *flow.Context, s *Spec, out flow.Output) (vector.Schema, error)
	// begin is given each batch, and add then the position of a row among the selected ones.
	begin(batch *vector.Batch) error
	add(p *Pane, i int) error
	merge(into, from *Pane) error
	fire(p *Pane) error
	purge(p *Pane) error
	// settle stores and emits what is pending, while the panes' ids still hold.
	settle() error
	close()
}

// cache holds a value for some ids of a table, for as long as those hold.
type cache[V any] struct {
	places map[int32]int
	ids    []int32
	values []V
}

// get lends an id's value until the next call. A fresh one holds what an earlier batch left in its place.
func (c *cache[V]) get(id int32) (value *V, fresh bool) {
	place, found := c.places[id]
	if !found {
		if c.places == nil {
			c.places = map[int32]int{}
		}
		place = len(c.ids)
		c.places[id], c.ids = place, append(c.ids, id)
		if place == len(c.values) {
			c.values = append(c.values, *new(V))
		}
	}
	return &c.values[place], !found
}

func (c *cache[V]) reset() {
	clear(c.places)
	c.ids = c.ids[:0]
}

// pick appends the listed columns to dst.
func pick(dst, columns []*vector.Vector, listed []int) []*vector.Vector {
	for _, c := range listed {
		dst = append(dst, columns[c])
	}
	return dst
}
