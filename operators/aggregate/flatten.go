package aggregate

import (
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// flattener rids columns of selections and dictionaries. What it returns is lent until its next call.
type flattener struct {
	builders  []*vector.Builder
	constants []vector.Vector
	out       columns
}

func newFlattener(account *memory.Account, schema vector.Schema) *flattener {
	return &flattener{
		builders:  vector.NewBatchBuilder(account, schema).Columns,
		constants: make([]vector.Vector, len(schema)), out: make(columns, len(schema)),
	}
}

// flatten returns the columns as flat vectors.
func (f *flattener) flatten(in columns) columns {
	for i, v := range in {
		f.out[i] = f.builders[i].Flatten(v, nil)
	}
	return f.out
}

// selected returns the selected rows of the listed columns of b, as flat or constant vectors.
func (f *flattener) selected(b *vector.Batch, list []int) columns {
	for i, c := range list {
		if v := b.Columns[c]; v.Encoding == vector.Constant {
			f.constants[i] = *v
			f.constants[i].Len = b.Rows()
			f.out[i] = &f.constants[i]
		} else {
			f.out[i] = f.builders[i].Flatten(v, b.Sel)
		}
	}
	return f.out
}
