package aggregate

import (
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Single computes one call for one group at a time, in working memory.
type Single struct {
	resources
	function    function
	columns     []int
	args        *flattener
	group       groups
	zeros       []int32
	reservation *memory.Reservation
	results     columns
}

// NewSingle returns an empty group.
func NewSingle(account *memory.Account, input vector.Schema, call spec.Call) (*Single, error) {
	d, err := define(input, call, false)
	if err != nil {
		return nil, err
	}
	s := &Single{
		resources: resources{account: account, heap: pages.Heap{Account: account}},
		columns:   call.Args, args: newFlattener(account, input.Select(call.Args)), reservation: account.Reserve(),
		group: groups{same: true, words: make([]uint64, d.words+1)},
	}
	s.function = d.open(&s.resources, 0)
	return s, nil
}

// Add adds the selected rows, of which there must be some.
func (s *Single) Add(b *vector.Batch) error {
	s.group.ids = fill(pages.Resize(s.account, &s.zeros, b.Rows()), 0)
	err := s.function.add(s.group, s.args.selected(b, s.columns))
	for _, a := range s.accumulators {
		s.reservation.Resize(a.HeapBytes())
	}
	return err
}

// Result lends the results so far, as one row, until the next call of any method.
func (s *Single) Result() (_ []*vector.Vector, err error) {
	s.group.ids = vector.Sequence(1)
	s.results, err = s.function.result(s.results[:0], s.group)
	return s.results, err
}

// Reset empties the group.
func (s *Single) Reset() {
	const worthFreeing = 16 << 10
	if clear(s.group.words); s.heap.Size > worthFreeing {
		s.heap.Free()
	}
	for _, a := range s.accumulators {
		a.Reset()
	}
}
