package write

import (
	"errors"

	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

var errNull = errors.New("a NULL is in a map key or a column declared NOT NULL; filter it out or make the column nullable")

// entries are positions in a column on their way down to its leaves.
type entries struct {
	rows       []int32 // in the node's vector; -1 below a NULL or an empty list
	reps, defs []byte  // a def counts only where the row is -1
}

// shredder turns the vector of a node into levels and values for its leaves.
type shredder struct {
	node     *meta.Node
	account  *memory.Account
	children []*shredder
	leaf     *leafWriter
	flat     *vector.Builder

	rows, elementRows              encoding.Scratch[int32]
	defs, elementReps, elementDefs encoding.Scratch[byte]
	zeros                          encoding.Scratch[byte]
}

func newShredder(account *memory.Account, node *meta.Node, leaves []*leafWriter) *shredder {
	s := &shredder{node: node, account: account}
	if len(node.Children) == 0 {
		s.leaf = leaves[node.Index]
	}
	for _, child := range node.Children {
		s.children = append(s.children, newShredder(account, child, leaves))
	}
	return s
}

// write takes rows of a top-level column.
func (s *shredder) write(v *vector.Vector, rows []int32) error {
	if s.leaf != nil && v.Valid == nil && v.Type.Kind != vector.Null {
		return s.leaf.write(v, rows, len(rows), nil, nil)
	}
	if s.leaf == nil && v.Encoding != vector.Flat {
		if s.flat == nil {
			s.flat = vector.NewBuilder(s.account, v.Type)
		}
		v, rows = s.flat.Take(v, rows), vector.Sequence(len(rows))
	}
	zeros := s.zeros.Resize(s.account, len(rows))
	clear(zeros)
	return s.shred(v, entries{rows: rows, reps: zeros, defs: zeros})
}

func (s *shredder) shred(v *vector.Vector, in entries) error {
	e, err := s.markNulls(v, in)
	if err != nil {
		return err
	}
	switch {
	case s.leaf != nil:
		count := 0
		for _, row := range e.rows {
			e.rows[count] = row
			count += int(^uint32(row) >> 31)
		}
		return s.leaf.write(v, e.rows[:count], len(e.rows), e.reps, e.defs)
	case s.node.Type.Kind != vector.Struct:
		e = s.expand(vector.Values[int32](v), e)
	}
	for i, child := range s.children {
		if err := child.shred(v.Children[i], e); err != nil {
			return err
		}
	}
	return nil
}

// markNulls returns a copy of the entries, in which NULL rows end and every def counts.
func (s *shredder) markNulls(v *vector.Vector, in entries) (entries, error) {
	rows, defs := s.rows.Resize(s.account, len(in.rows)), s.defs.Resize(s.account, len(in.rows))
	def, untyped := byte(s.node.Def), v.Type.Kind == vector.Null
	for i, row := range in.rows {
		switch {
		case row < 0:
			rows[i], defs[i] = -1, in.defs[i]
		case !untyped && !v.IsNull(int(row)):
			rows[i], defs[i] = row, def
		case s.node.Nullable:
			rows[i], defs[i] = -1, def-1
		default:
			return entries{}, errNull
		}
	}
	return entries{rows: rows, reps: in.reps, defs: defs}, nil
}

// expand replaces each list that is not empty with its elements.
func (s *shredder) expand(offsets []int32, lists entries) entries {
	n := len(lists.rows)
	for _, row := range lists.rows {
		if row >= 0 {
			n += max(int(offsets[row+1]-offsets[row])-1, 0)
		}
	}
	e := entries{s.elementRows.Resize(s.account, n), s.elementReps.Resize(s.account, n), s.elementDefs.Resize(s.account, n)}
	at, rep := 0, byte(s.node.Rep+1)
	for i, row := range lists.rows {
		first := at
		e.rows[at], e.defs[at] = -1, lists.defs[i]
		if row >= 0 {
			for element := offsets[row]; element < offsets[row+1]; element++ {
				e.rows[at], e.reps[at] = element, rep
				at++
			}
		}
		e.reps[first], at = lists.reps[i], max(at, first+1)
	}
	return e
}
