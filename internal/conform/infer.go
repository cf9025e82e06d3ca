package conform

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/vector"
)

// Infer returns the columns of all the files, in the order of first appearance,
// each with a type that holds its values in every file. Errors name the file.
func Infer(ctx context.Context, files []connector.File, schemaOf func(context.Context, connector.File) (vector.Schema, error)) (vector.Schema, error) {
	var merged vector.Schema
	for i, file := range files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		stored, err := schemaOf(ctx, file)
		switch {
		case err != nil:
		case i == 0:
			merged = slices.Clone(stored)
		default:
			merged, err = merge(merged, stored)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
	}
	return merged, nil
}

func merge(merged, stored vector.Schema) (vector.Schema, error) {
	sources, err := findSources(stored, merged)
	if err != nil {
		return nil, err
	}
	for i, source := range sources {
		f := &merged[i]
		if f.Nullable = f.Nullable || source < 0 || stored[source].Nullable; source < 0 {
			continue
		}
		other := stored[source].Type
		if !f.Type.Equal(other) {
			common, ok := eval.Common(f.Type, other)
			if !ok {
				return nil, fmt.Errorf("column %q is %s here and %s in the files before; declare a schema", f.Name, other, f.Type)
			}
			f.Type = common
		}
		f.Type = admitNulls(f.Type, other)
	}
	for i, f := range stored {
		if !slices.Contains(sources, i) {
			f.Nullable = true
			merged = append(merged, f)
		}
	}
	return merged, nil
}

// admitNulls returns t with its nested fields nullable wherever those of other are.
func admitNulls(t, other vector.Type) vector.Type {
	t.Fields = slices.Clone(t.Fields)
	for i := range min(len(t.Fields), len(other.Fields)) {
		f := &t.Fields[i]
		f.Type, f.Nullable = admitNulls(f.Type, other.Fields[i].Type), f.Nullable || other.Fields[i].Nullable
	}
	return t
}
