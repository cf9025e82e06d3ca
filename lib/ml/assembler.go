package ml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/lib/ml/internal/kernel"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

// VectorAssembler joins numbers, booleans and arrays of numbers into one array of features.
// It needs no training, and so is both a [Stage] and a [Model].
type VectorAssembler struct {
	Inputs []string
	// Sizes has the length of each input that is an array, and 0 for each other. It may be nil
	// if none is an array, or in a [Pipeline], which measures a row.
	Sizes  []int
	Output string // by default "features"
}

const assemblerName = "VectorAssembler"

// Transform implements [Model].
func (a VectorAssembler) Transform(t *table.Table) *table.Table { return transform(a, t) }

func (a VectorAssembler) fitStage(ctx context.Context, t *table.Table) (Model, error) {
	if a.Inputs, a.Sizes = slices.Clone(a.Inputs), slices.Clone(a.Sizes); a.Sizes != nil {
		return a, nil
	}
	a.Sizes = make([]int, len(a.Inputs))
	schema := t.Schema()
	var measured []int
	var lengths []expr.Expr
	for i, name := range a.Inputs {
		if array, err := columnAs(schema, name, arrayType); err == nil {
			measured, lengths = append(measured, i), append(lengths, expr.Length(array).As(fmt.Sprint("length", i)))
		}
	}
	if measured == nil {
		return a, nil
	}
	measure := func(c columns) error {
		for j, i := range measured {
			if c.vectors[j].IsNull(0) {
				return errNull(a.Inputs[i])
			}
			a.Sizes[i] = max(int(vector.Values[int32](c.vectors[j])[0]), 1) // reading refuses an empty array
		}
		return nil
	}
	return train(assemblerName, t, func(tr *training) (Model, error) {
		return a, tr.scan(ctx, t.Select(lengths...).First(1), func(*connector.Task) (part[columns], error) {
			return part[columns]{add: measure}, nil
		})
	})
}

func (a VectorAssembler) code(c *codec) { a.codeInPlace(c) }

func (a *VectorAssembler) codeInPlace(c *codec) {
	list(c, &a.Inputs, func(name *string) { c.texts(name) })
	list(c, &a.Sizes, c.count)
	c.texts(&a.Output)
}

func (a VectorAssembler) steps() ([]step, error) {
	names, sizes := slices.Clone(a.Inputs), slices.Clone(a.Sizes)
	if len(sizes) == 0 {
		sizes = make([]int, len(names))
	}
	switch {
	case len(names) == 0:
		return nil, named(assemblerName, errors.New("it has no Inputs"))
	case len(sizes) != len(names) || slices.Min(sizes) < 0 || slices.Max(sizes) > math.MaxInt32:
		return nil, named(assemblerName, fmt.Errorf("the Sizes are %v; there must be one, from 0 up, for each of the %d Inputs", sizes, len(names)))
	}
	inputs, width := make(vector.Schema, len(names)), 0
	for i, name := range names {
		if inputs[i], width = input(name, numberType), width+max(sizes[i], 1); sizes[i] > 0 {
			inputs[i].Type = arrayType
		}
	}
	open := func(account *memory.Account) evaluator {
		out := newArrays(account)
		return func(args []*vector.Vector, n int) (*vector.Vector, error) {
			joined, err := out.reset(n, width)
			for i, at := 0, 0; i < len(args) && err == nil; i++ {
				err = place(joined, at, names[i], args[i], sizes[i])
				at += max(sizes[i], 1)
			}
			return &out.list, err
		}
	}
	return []step{{assemblerName, inputs, vector.Field{Name: cmp.Or(a.Output, featuresColumn), Type: fullArrayType}, open}}, nil
}

// place copies a column into each row of joined, from an index on.
func place(joined kernel.Matrix, at int, column string, v *vector.Vector, size int) error {
	n := joined.Rows()
	if size == 0 {
		numbers, err := numbersOf(column, v, 0, n)
		for i, x := range numbers {
			joined.Values[i*joined.Width+at] = x
		}
		return err
	}
	part, err := matrixOf(column, v, n, size)
	for i := 0; i < n && err == nil; i++ {
		copy(joined.Row(i)[at:], part.Row(i))
	}
	return err
}
