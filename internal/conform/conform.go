// Package conform gives the columns of self-describing files the schema that a
// job wants: it matches them by name, casts them, and fills in NULLs.
package conform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Plan says how one file gives the columns of a scan. It is safe for concurrent use.
type Plan struct {
	// Columns are the indexes of the file's columns to decode, ascending.
	Columns []int
	// Sources holds the index in the file of each column of the wanted schema, or -1.
	Sources []int

	output vector.Schema
	exprs  []*scalar.Expr // over Columns
}

// Match plans how a file with the stored schema gives the listed columns of the
// wanted one. A column that the file lacks is NULL if it may be. The errors, and
// those of a Converter, leave it to the caller to name the file.
func Match(stored, wanted vector.Schema, columns []int) (*Plan, error) {
	sources, err := findSources(stored, wanted)
	if err != nil {
		return nil, err
	}
	names := strings.Join(stored.Names(), ", ")
	if len(wanted) > 0 && slices.Max(sources) < 0 {
		return nil, fmt.Errorf("the file has none of the columns %s; it has %s", strings.Join(wanted.Names(), ", "), names)
	}
	p := &Plan{Sources: sources, output: wanted.Select(columns)}
	for _, c := range columns {
		if sources[c] >= 0 {
			p.Columns = append(p.Columns, sources[c])
		}
	}
	slices.Sort(p.Columns)
	p.Columns = slices.Compact(p.Columns)
	input := stored.Select(p.Columns)
	for i := range input {
		input[i].Nullable = true // Convert checks, whatever the file claims
	}
	for _, c := range columns {
		f := wanted[c]
		e := &scalar.Expr{Op: scalar.Literal, Value: vector.Value{Type: f.Type}, Type: f.Type, Nullable: true}
		if at, found := slices.BinarySearch(p.Columns, sources[c]); found {
			e = scalar.ColumnOf(input, at)
		} else if !f.Nullable {
			return nil, fmt.Errorf("the file has no column %q, which is NOT NULL; it has %s", f.Name, names)
		}
		if !e.Type.Equal(f.Type) {
			if e, err = eval.Bind(&scalar.Expr{Op: scalar.Cast, Name: "cast", Type: f.Type, Args: []*scalar.Expr{e}}, input); err != nil {
				return nil, fmt.Errorf("column %q: %w", f.Name, err)
			}
		}
		p.exprs = append(p.exprs, e)
	}
	return p, nil
}

// MatchSupported is Match for a file with columns that cannot be read. Each has
// the type NULL and an error at its index, which counts only if it is needed.
func MatchSupported(stored vector.Schema, unsupported []error, wanted vector.Schema, columns []int) (*Plan, error) {
	p, err := Match(stored, wanted, columns)
	if err != nil {
		return nil, err
	}
	for _, c := range p.Columns {
		if unsupported[c] != nil {
			return nil, unsupported[c]
		}
	}
	return p, nil
}

// findSources returns the index in stored of each column of wanted, or -1.
func findSources(stored, wanted vector.Schema) ([]int, error) {
	sources, names := make([]int, len(wanted)), wanted.Names()
	same := slices.Equal(stored.Names(), names)
	for i, name := range names {
		if sources[i] = i; same {
			continue
		}
		source, err := stored.Find(name)
		switch {
		case err != nil && slices.ContainsFunc(stored, func(f vector.Field) bool { return isNamed(f, name) }):
			return nil, err
		case err != nil, stored[source].Name != name && slices.Contains(names, stored[source].Name):
			source = -1
		}
		sources[i] = source
	}
	return sources, nil
}

func isNamed(f vector.Field, name string) bool {
	_, err := vector.Schema{f}.Find(name)
	return err == nil
}

// Converter applies a plan to one subtask's batches.
type Converter struct {
	plan    *Plan
	columns []*eval.Projection // nil for one that passes as it is
	out     vector.Batch
}

// NewConverter returns a converter whose memory is the account's.
func (p *Plan) NewConverter(account *memory.Account) *Converter {
	c := &Converter{plan: p, columns: make([]*eval.Projection, len(p.exprs))}
	c.out.Columns = make([]*vector.Vector, len(p.exprs))
	for i, e := range p.exprs {
		if e.Op != scalar.Column {
			c.columns[i] = eval.NewProjection(account, []*scalar.Expr{e})
		}
	}
	return c
}

// Convert takes a batch of the plan's Columns and lends one of the scan's.
func (c *Converter) Convert(b *vector.Batch) (*vector.Batch, error) {
	c.out.Len, c.out.Sel, c.out.Kinds = b.Len, b.Sel, b.Kinds
	for i, projection := range c.columns {
		f := &c.plan.output[i]
		if projection == nil {
			c.out.Columns[i] = b.Columns[c.plan.exprs[i].Index]
		} else {
			results, err := projection.Eval(b)
			if err != nil {
				return nil, fmt.Errorf("column %q: %w", f.Name, err)
			}
			c.out.Columns[i] = results[0]
		}
		if v := c.out.Columns[i]; !f.Nullable && v.Valid != nil && slices.ContainsFunc(b.Selected(), func(row int32) bool { return v.IsNull(int(row)) }) {
			return nil, fmt.Errorf("column %q is NOT NULL but holds a NULL; declare it nullable", f.Name)
		}
	}
	return &c.out, nil
}
