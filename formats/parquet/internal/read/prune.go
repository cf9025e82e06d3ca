package read

import (
	"math"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/vector"
)

// Skips reports whether no row of a row group can matter, by what the scan knows now.
func (p *Plan) Skips(group int) bool {
	stored := &p.footer.Groups[group]
	if stored.Rows == 0 || p.ranges == nil {
		return stored.Rows == 0
	}
	return slices.ContainsFunc(p.ranges(), func(r connector.Range) bool {
		source := p.conform.Sources[r.Column]
		return source < 0 || excludes(stored, p.footer.Columns[source], p.schema[r.Column].Type, r)
	})
}

// excludes reports whether statistics prove that no row of a top-level column,
// once converted to type t, is in the range.
func excludes(group *meta.RowGroup, node *meta.Node, t vector.Type, r connector.Range) bool {
	if node.Type.Kind.IsNested() || node.Unsupported != nil {
		return false
	}
	stats := &group.Chunks[node.Index].Stats
	if node.Nullable && stats.Nulls == group.Rows {
		return true
	}
	low, high := chunkBounds(node, stats)
	if !low.Valid || !keepsValues(node.Type, t) {
		return false
	}
	if r.Max.Valid && low.Compare(r.Max) > 0 {
		return true
	}
	// Bounds leave out NaN, which is above every number.
	return r.Min.Valid && high.Compare(r.Min) < 0 && (!t.Kind.IsFloat() || stats.NaNs == 0)
}

// keepsValues reports whether converting between the types leaves each vector.Value as it is.
func keepsValues(from, to vector.Type) bool {
	switch f, t := from.Kind, to.Kind; {
	case f.IsUnsigned() && t.IsSigned():
		return from.Width() < to.Width()
	case f.IsSigned() && t.IsSigned(), f.IsUnsigned() && t.IsUnsigned(), f.IsFloat() && t.IsFloat():
		return from.Width() <= to.Width()
	case f.IsView() && t.IsView():
		return f == t || f == vector.Bytes
	case f == t:
		return from.Scale == to.Scale && from.Precision <= to.Precision && from.UnitsPerSecond() == to.UnitsPerSecond()
	}
	return false
}

// chunkBounds returns the least and greatest that a chunk's values can be, NaN
// aside, or two NULLs if the statistics do not say.
func chunkBounds(leaf *meta.Node, stats *meta.Statistics) (low, high vector.Value) {
	low, high = bound(leaf, stats.Min), bound(leaf, stats.Max)
	if !low.Valid || !high.Valid || math.IsNaN(low.Float) || math.IsNaN(high.Float) || low.Compare(high) > 0 {
		return vector.Value{}, vector.Value{}
	}
	return low, high
}

func bound(leaf *meta.Node, stored []byte) vector.Value {
	if stored == nil || leaf.Unsupported != nil || leaf.Width > 0 && len(stored) != leaf.Width {
		return vector.Value{}
	}
	c := converter{leaf: leaf}
	var v *vector.Vector
	var err error
	if leaf.Width > 0 {
		v, err = c.fixed(stored)
	} else {
		v, err = c.variable(stored, []int32{0, int32(len(stored))})
	}
	if err != nil {
		return vector.Value{}
	}
	return v.Value(0)
}
