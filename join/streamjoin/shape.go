package streamjoin

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// The sides of a join. The other of a side is 1-side.
const (
	left = iota
	right
)

// fate says which rows of one side a join emits alone, besides any pairs.
type fate uint8

const (
	neither fate = iota
	matched
	unmatched
)

// emits reports whether a row that has, or has not, a match is emitted alone.
func (f fate) emits(hasMatch bool) bool { return f != neither && hasMatch == (f == matched) }

var kindFates = [...][2]fate{
	spec.Inner:      {},
	spec.LeftOuter:  {left: unmatched},
	spec.RightOuter: {right: unmatched},
	spec.FullOuter:  {unmatched, unmatched},
	spec.LeftSemi:   {left: matched},
	spec.LeftAnti:   {left: unmatched},
	spec.RightSemi:  {right: matched},
	spec.RightAnti:  {right: unmatched},
	spec.LeftNotIn:  {left: unmatched},
}

// shape is a join whose inputs are narrowed to their keys, followed by the payload: the
// other columns that it reads. Only the payload is stored as a row.
type shape struct {
	pairs     bool
	fates     [2]fate
	key       vector.Schema
	columns   [2][]int // of each input, that make the narrowed one
	schemas   [2]vector.Schema
	output    []place
	tested    []place      // what the condition reads
	condition *scalar.Expr // over tested
}

// place is a column of a narrowed input.
type place struct{ side, column int }

// newShape narrows a join. With ownKeys, a key of the right that is read is also in its payload.
func newShape(s spec.Join, ownKeys bool, kinds ...spec.JoinKind) (*shape, error) {
	if err := check(s, kinds); err != nil {
		return nil, err
	}
	sh := &shape{pairs: s.Kind <= spec.FullOuter, fates: kindFates[s.Kind], key: s.Left.Select(s.LeftKeys)}
	sh.columns = [2][]int{slices.Clone(s.LeftKeys), slices.Clone(s.RightKeys)}
	for i := range sh.key {
		sh.key[i].Name = fmt.Sprint("key", i)
		sh.key[i].Nullable = sh.key[i].Nullable || s.Right[s.RightKeys[i]].Nullable
	}
	inputs := [2]vector.Schema{s.Left, s.Right}
	keep := func(column int) place {
		side := left
		if column >= len(s.Left) {
			side, column = right, column-len(s.Left)
		}
		from := 0
		if ownKeys && side == right {
			from = len(sh.key)
		}
		if !slices.Contains(sh.columns[side][from:], column) {
			sh.columns[side] = append(sh.columns[side], column)
		}
		return place{side, from + slices.Index(sh.columns[side][from:], column)}
	}
	for _, column := range s.Output {
		p := keep(column)
		if sh.output = append(sh.output, p); !sh.pairs && sh.fates[p.side] == neither {
			return nil, fmt.Errorf("a %s join emits the columns of one side only", s.Kind)
		}
	}
	if s.Condition != nil {
		columns := scalar.Columns(s.Condition)
		for _, column := range columns {
			sh.tested = append(sh.tested, keep(column))
		}
		sh.condition = s.Condition.Remap(func(column int) int { return slices.Index(columns, column) })
	}
	for side, input := range inputs {
		sh.schemas[side] = input.Select(sh.columns[side])
	}
	return sh, nil
}

// The kinds that some joins are limited to.
var (
	allButNotIn = []spec.JoinKind{
		spec.Inner, spec.LeftOuter, spec.RightOuter, spec.FullOuter, spec.LeftSemi, spec.LeftAnti, spec.RightSemi, spec.RightAnti,
	}
	innerOrLeft = []spec.JoinKind{spec.Inner, spec.LeftOuter}
)

func check(s spec.Join, kinds []spec.JoinKind) error {
	switch {
	case int(s.Kind) >= len(kindFates):
		return fmt.Errorf("unknown join kind %d", s.Kind)
	case len(kinds) > 0 && !slices.Contains(kinds, s.Kind):
		return fmt.Errorf("this join cannot be of the kind %s", s.Kind)
	case !slices.EqualFunc(s.LeftKeys, s.RightKeys, func(l, r int) bool { return s.Left[l].Type.Equal(s.Right[r].Type) }):
		return fmt.Errorf("the join keys (%s) and (%s) differ in type", s.Left.Select(s.LeftKeys), s.Right.Select(s.RightKeys))
	case s.Kind == spec.LeftNotIn && (len(s.LeftKeys) != 1 || s.Condition != nil):
		return errors.New("a not in join takes one key and no condition")
	}
	return nil
}

func (sh *shape) payload(side int) vector.Schema { return sh.schemas[side][len(sh.key):] }

// input narrows the batches of one side.
type input struct {
	columns []int
	encoder *rowcodec.Encoder
	// batch is the latest, narrowed, and keys are its first columns.
	batch    vector.Batch
	keys     []*vector.Vector
	keyCount int
	joinable []int32
	groups   streamop.Groups
}

func (sh *shape) newInput(ctx *flow.Context, side int) *input {
	return &input{columns: sh.columns[side], keyCount: len(sh.key), encoder: rowcodec.NewEncoder(ctx.Memory, sh.payload(side))}
}

func (in *input) narrow(batch *vector.Batch) *vector.Batch {
	columns := streamop.Pick(in.batch.Columns, batch, in.columns)
	in.batch, in.keys = vector.Batch{Columns: columns, Len: batch.Len, Sel: batch.Sel, Kinds: batch.Kinds}, columns[:in.keyCount]
	return &in.batch
}

// encode lends the payloads of the listed rows.
func (in *input) encode(rows []int32) [][]byte {
	return in.encoder.Encode(in.batch.Columns[in.keyCount:], rows, in.batch.Len)
}

// withKeys lends those of the listed rows that have no NULL in their key.
func (in *input) withKeys(rows []int32) []int32 {
	if !slices.ContainsFunc(in.keys, func(v *vector.Vector) bool { return v.Valid != nil }) {
		return rows
	}
	in.joinable = in.joinable[:0]
	for _, row := range rows {
		if !hasNull(in.keys, row) {
			in.joinable = append(in.joinable, row)
		}
	}
	return in.joinable
}

func hasNull(keys []*vector.Vector, row int32) bool {
	for _, v := range keys {
		if v.IsNull(int(row)) {
			return true
		}
	}
	return false
}
