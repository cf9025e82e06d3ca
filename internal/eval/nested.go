package eval

import (
	"errors"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func init() {
	register("field", function{usage: "a struct and the name of a field", bind: bindField, kernel: fieldKernel})
	register("at", function{usage: "a list and an integer, or a map and a key", bind: bindAt, kernel: atKernel})
}

func bindField(e *scalar.Expr) error {
	if len(e.Args) != 2 || e.Args[0].Type.Kind != vector.Struct || !isLiteral(e.Args[1]) {
		return errUsage
	}
	fields := e.Args[0].Type.Fields
	i, err := fields.Find(e.Args[1].Value.Text)
	if err == nil {
		e.Type, e.Nullable = fields[i].Type, e.Nullable || fields[i].Nullable
	}
	return err
}

func fieldKernel(e *scalar.Expr) kernel {
	i, _ := e.Args[0].Type.Fields.Find(e.Args[1].Value.Text)
	return kernel{literals: 1, run: func(f *frame) error {
		f.lend(f.args[0].Children[i])
		return nil
	}}
}

func bindAt(e *scalar.Expr) (err error) {
	if len(e.Args) != 2 {
		return errUsage
	}
	e.Nullable = true
	switch t := e.Args[0].Type; {
	case t.Kind == vector.List && accepts(vector.Int64, e.Args[1].Type.Kind):
		e.Type, e.Args[1] = t.Fields[0].Type, castTo(e.Args[1], int64Type)
		if index := e.Args[1]; isLiteral(index) && index.Value.Valid && int64(index.Value.Int.Lo) < 1 {
			return errors.New("the elements of a list are numbered from 1")
		}
		return nil
	case t.Kind == vector.Map:
		key, value := t.Fields[0].Type.Fields[0], t.Fields[0].Type.Fields[1]
		wanted := adaptToCompare(e.Args[1], key.Type)
		common, ok := Common(key.Type, wanted.Type)
		if !ok {
			return errUsage
		}
		e.Type, e.Args[0], e.Args[1] = value.Type, castTo(e.Args[0], vector.MapOf(common, value.Type)), castTo(wanted, common)
		return nil
	}
	return errUsage
}

func atKernel(e *scalar.Expr) kernel {
	isMap := e.Args[0].Type.Kind == vector.Map
	compare := nullsFirst(comparatorOf(e.Args[1].Type, e.Args[1].Type))
	var found scratch[int32]
	return kernel{run: func(f *frame) error {
		offsets, mask, elements := vector.Values[int32](f.args[0]), maskOf(f.args[0]), f.args[0].Children[0]
		indexes := noRows(found.get(f.account, f.n))
		if isMap {
			for _, row := range f.rows {
				// Of keys that repeat, the last counts.
				for i := offsets[row&mask+1] - 1; i >= offsets[row&mask] && indexes[row] < 0; i-- {
					if compare(elements.Children[0], int(i), f.args[1], int(row)) == 0 {
						indexes[row] = i
					}
				}
			}
			elements = elements.Children[1]
		} else {
			positions := operandOf[int64](f.args[1])
			for _, row := range f.rows {
				start, end := offsets[row&mask], offsets[row&mask+1]
				if i := uint64(positions.at(row) - 1); i < uint64(end-start) {
					indexes[row] = start + int32(i)
				}
			}
		}
		f.lend(f.build().Take(elements, indexes))
		return nil
	}}
}

// nestedCast casts the children that the rows reach, as a projection over them.
func nestedCast(account *memory.Account, name string, from, to vector.Type) kernel {
	casts := make([]*scalar.Expr, len(to.Fields))
	builders := make([]*vector.Builder, len(to.Fields))
	for i, f := range to.Fields {
		casts[i] = scalar.ColumnOf(from.Fields, sourceField(name, from, to, i))
		if !casts[i].Type.Equal(f.Type) {
			casts[i] = newCast(name, casts[i], f.Type)
		}
		builders[i] = vector.NewBuilder(account, f.Type)
	}
	projection, children := NewProjection(account, casts), make([]*vector.Vector, len(casts))
	var reached scratch[int32]
	var batch vector.Batch
	return kernel{run: func(f *frame) error {
		v := f.args[0]
		batch = vector.Batch{Columns: v.Children, Len: f.n, Sel: f.rows}
		if to.Kind != vector.Struct {
			offsets := vector.Values[int32](v)
			batch.Len = v.Children[0].Len
			batch.Sel = reached.get(account, batch.Len+1)[:0]
			for _, row := range f.rows {
				for i := offsets[row]; i < offsets[row+1]; i++ {
					batch.Sel = append(batch.Sel, i)
				}
			}
		}
		columns, err := projection.Eval(&batch)
		for i, column := range columns {
			children[i] = builders[i].Flatten(column, nil)
		}
		f.out.Data, f.out.Children = v.Data, children
		return err
	}}
}
