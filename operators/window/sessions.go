package window

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/millrace/millrace/internal/state"
)

// session is a key's window, and the name of its pane.
type session struct {
	Span
	name    int64
	expired bool
}

// sessions lists each key's sessions by ascending time.
type sessions struct {
	table   state.Table
	loaded  cache[[]session]
	scratch []byte
}

func (s *sessions) of(owner int32) *[]session {
	list, fresh := s.loaded.get(owner)
	if fresh {
		*list = (*list)[:0]
		for data := range slices.Chunk(s.table.Bytes(owner), 3*8) {
			word := func(i int) int64 { return int64(binary.LittleEndian.Uint64(data[8*i:])) }
			*list = append(*list, session{Span: Span{word(0), word(1)}, name: word(2)})
		}
	}
	return list
}

// reaching returns the position of the first session that does not end before a time.
func reaching(list []session, time int64) int {
	i, _ := slices.BinarySearchFunc(list, time, func(s session, time int64) int { return cmp.Compare(s.End, time) })
	return i
}

func (s *sessions) expire(owner int32, w Span) {
	list := *s.of(owner)
	list[reaching(list, w.End)].expired = true
}

// store writes back the lists that were loaded.
func (s *sessions) store() {
	for i, owner := range s.loaded.ids {
		s.scratch = s.scratch[:0]
		for _, session := range s.loaded.values[i] {
			for _, word := range [...]int64{session.Start, session.End, session.name} {
				if !session.expired {
					s.scratch = binary.LittleEndian.AppendUint64(s.scratch, uint64(word))
				}
			}
		}
		if len(s.scratch) == 0 {
			s.table.Delete(owner)
		} else {
			s.table.SetBytes(owner, s.scratch)
		}
		if cap(s.loaded.values[i]) > 16 { // every place would in time grow to the longest list
			s.loaded.values[i] = nil
		}
	}
	s.loaded.reset()
}

// joinSession adds the steps that put a row's own window together with those that it touches.
// It reports false if the result has expired.
func (o *operator) joinSession(owner int32, add step) bool {
	list, own := o.sessions.of(owner), add.span
	from := reaching(*list, own.Start)
	to := from
	for ; to < len(*list) && (*list)[to].Start <= own.End; to++ {
		add.span, add.name = Span{min(own.Start, (*list)[from].Start), max(own.End, (*list)[to].End)}, (*list)[from].name
	}
	if o.expiry(add.span) <= o.now && from == to {
		return false
	}
	for i := from + 1; i < to; i++ {
		o.steps = append(o.steps, step{name: (*list)[i].name, i: add.i, merges: true})
	}
	o.steps, *list = append(o.steps, add), slices.Replace(*list, from, to, session{Span: add.span, name: add.name})
	return true
}
