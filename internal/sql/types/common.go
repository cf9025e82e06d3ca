package types

import (
	"slices"

	"github.com/millrace/millrace/vector"
)

// Common returns the least restrictive type of a CASE, UNION or constructor.
// Strings of different lengths give a VARCHAR, so that none is padded.
func Common(all ...Type) (Type, bool) {
	var common Type
	nullable := len(all) == 0
	for _, t := range all {
		var ok bool
		if common, ok = commonOfTwo(common, t.Signed()); !ok {
			return Type{}, false
		}
		nullable = nullable || t.Nullable || t.Kind == Null
	}
	return common.WithNullable(nullable), true
}

func commonOfTwo(a, b Type) (Type, bool) {
	if a.Kind.IsNested() && a.Kind == b.Kind {
		return commonNested(a, b)
	}
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == Null || a.Equal(b):
		return b, true
	case a.Kind.IsText() && b.Kind.IsText():
		return Varchar.Of(max(a.Precision, b.Precision)), true
	case a.Kind.IsBinary() && b.Kind.IsBinary():
		return Varbinary.Of(max(a.Precision, b.Precision)), true
	case a.Kind.IsTimestamp() && b.Kind.IsTimestamp(), a.Kind == Time && b.Kind == Time:
		return b.Kind.Of(max(a.Precision, b.Precision)), true
	case !a.Kind.IsNumber() || !b.Kind.IsNumber():
		return Type{}, false
	case a.Kind == Decimal && b.Kind.IsFloat():
		return Double.Type(), true
	case b.Kind != Decimal:
		return b, true
	}
	aWhole, aScale := a.Digits()
	bWhole, bScale := b.Digits()
	whole := max(aWhole, bWhole)
	scale := min(max(aScale, bScale), vector.MaxPrecision-whole)
	return DecimalOf(whole+scale, scale), true
}

func commonNested(a, b Type) (Type, bool) {
	if len(a.Fields) != len(b.Fields) {
		return Type{}, false
	}
	a.Fields = slices.Clone(a.Fields)
	for i, f := range a.Fields {
		var ok bool
		if a.Fields[i].Type, ok = Common(f.Type, b.Fields[i].Type); !ok {
			return Type{}, false
		}
	}
	return a, true
}

// Assignable reports whether values convert with no CAST, as INSERT converts them.
func Assignable(from, to Type) bool {
	a, b := from.Kind, to.Kind
	if a.IsNested() {
		return a == b && everyField(from, to, Assignable)
	}
	return a == Null || a == b || a.IsNumber() && b.IsNumber() || a.IsText() && b.IsText() ||
		a.IsBinary() && b.IsBinary() || a.IsDated() && b.IsDated()
}

// Castable reports whether CAST converts between the types.
func Castable(from, to Type) bool {
	a, b := from.Kind, to.Kind
	switch {
	case b.IsText() || Assignable(from, to):
		return true
	case a.IsNested() || b.IsNested():
		return a == b && everyField(from, to, Castable)
	case a.IsText():
		return b != Null && !b.IsInterval()
	}
	return a == Boolean && b.IsNumber() || a.IsNumber() && b == Boolean ||
		a.IsTimestamp() && b == Time || a == Time && b.IsTimestamp()
}

func everyField(from, to Type, holds func(from, to Type) bool) bool {
	return slices.EqualFunc(from.Fields, to.Fields, func(f, g Column) bool { return holds(f.Type, g.Type) })
}
