package rank

import (
	"bytes"
	"fmt"

	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

func (s *Ranking) check() error {
	if s.Offset < 0 || s.End < 0 || s.Function > DenseRank {
		return fmt.Errorf("cannot keep the ranks above %d and up to %d of function %d", s.Offset, s.End, s.Function)
	}
	return nil
}

// rankLast ranks the last entry of a sorted list whose others are ranked, and reports whether it is within End.
func (s *Ranking) rankLast(list []entry) bool {
	n := len(list)
	last := &list[n-1]
	switch {
	case s.Function == RowNumber || n == 1:
		last.rank = int64(n)
	case bytes.Equal(last.key, list[n-2].key):
		last.rank = list[n-2].rank
	case s.Function == Rank:
		last.rank = int64(n)
	default:
		last.rank = list[n-2].rank + 1
	}
	return last.rank <= s.End
}

// ranked appends the entries of a stored list, which are all within End, to an empty dst.
func (s *Ranking) ranked(dst []entry, list []byte) []entry {
	dst = parseEntries(dst, list)
	for i := range dst {
		s.rankLast(dst[:i+1])
	}
	return dst
}

// isFull reports whether a row that sorts after all of a ranked list is beyond End.
func (s *Ranking) isFull(list []entry) bool {
	if s.Function == DenseRank && len(list) > 0 {
		return list[len(list)-1].rank >= s.End
	}
	return int64(len(list)) >= s.End
}

// shown returns the part of a ranked list that is above Offset.
func (s *Ranking) shown(list []entry) []entry {
	for len(list) > 0 && list[0].rank <= s.Offset {
		list = list[1:]
	}
	return list
}

func (s *Ranking) emit(to *streamop.Changes, kind vector.RowKind, e *entry) {
	if s.Numbered {
		to.AddRanked(kind, e.row, e.rank)
	} else {
		to.Add(kind, e.row)
	}
}

// emitDifference emits what turns one ranked list into another.
func (s *Ranking) emitDifference(to *streamop.Changes, before, after []entry) {
	before, after = s.shown(before), s.shown(after)
	if s.Function != RowNumber || !s.Numbered && s.End-s.Offset != 1 {
		s.emitMissing(to, vector.Delete, before, after)
		s.emitMissing(to, vector.Insert, after, before)
		return
	}
	for i := range max(len(before), len(after)) {
		switch {
		case i >= len(before):
			s.emit(to, vector.Insert, &after[i])
		case i >= len(after):
			s.emit(to, vector.Delete, &before[i])
		case !bytes.Equal(before[i].row, after[i].row):
			s.emit(to, vector.UpdateBefore, &before[i])
			s.emit(to, vector.UpdateAfter, &after[i])
		}
	}
}

// emitMissing emits the entries of a list that a merge does not pair with one of other. It pairs the same ones either way round.
func (s *Ranking) emitMissing(to *streamop.Changes, kind vector.RowKind, list, other []entry) {
	for len(list) > 0 {
		order := -1
		if len(other) > 0 {
			order = compareEntries(list[0], other[0])
		}
		if order < 0 || order == 0 && s.Numbered && list[0].rank != other[0].rank {
			s.emit(to, kind, &list[0])
		}
		if order <= 0 {
			list = list[1:]
		}
		if order >= 0 {
			other = other[1:]
		}
	}
}
