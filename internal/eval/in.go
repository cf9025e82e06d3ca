package eval

import (
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

func init() {
	register("in", function{usage: comparableUsage, bind: bindIn, kernel: inKernel})
}

// bindIn keeps the call for a list of literals that are not NULL, and spells out the rest with OR.
func bindIn(e *scalar.Expr) error {
	if len(e.Args) == 0 {
		return errUsage
	}
	if len(e.Args) == 1 {
		*e = *boolOf(false)
		return nil
	}
	original := slices.Clone(e.Args)
	common, ok := adaptAll(e.Args, adaptToCompare)
	if !ok {
		return errUsage
	}
	listable := !common.Kind.IsNested() && !rounds(common, e.Args)
	castAll(e.Args, common)
	listed, terms := e.Args[:1:1], []*scalar.Expr(nil)
	for i, item := range e.Args[1:] {
		if item = Fold(item); listable && isLiteral(item) && item.Value.Valid {
			listed = append(listed, item)
			continue
		}
		term, err := bindCall(scalar.Equal, original[0], original[i+1])
		if err != nil {
			return err
		}
		terms = append(terms, term)
	}
	e.Args, e.Type, e.Nullable = listed, boolType, listed[0].Nullable
	if len(terms) == 0 {
		return nil
	}
	if len(listed) > 1 {
		set := *e
		terms = slices.Insert(terms, 0, &set)
	}
	return rewrite(e, scalar.Or, terms...)
}

// mostScanned is the longest list that is faster to scan than to hash.
const mostScanned = 8

var numberSets = byKind[func(*vector.Vector) kernel]{
	inNumbers[int8], inNumbers[int16], inNumbers[int32], inNumbers[int64],
	inNumbers[uint8], inNumbers[uint16], inNumbers[uint32], inNumbers[uint64],
	inNumbers[float32], inNumbers[float64],
}

func inKernel(e *scalar.Expr) (k kernel) {
	t := e.Args[0].Type
	builder := vector.NewBuilder(nil, t)
	for _, item := range e.Args[1:] {
		builder.AppendValue(item.Value)
	}
	switch items := builder.Vector(); {
	case t.Kind.IsView():
		k = inTexts(items)
	case isWide(t):
		set := setOf(vector.Values[vector.Int128](items))
		k = testRows(func(f *frame, row int32) bool { return set[vector.Values[vector.Int128](f.args[0])[row]] })
	default:
		k = numberSets.of(t)(items)
	}
	k.literals = len(e.Args) - 1
	return k
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func inNumbers[T number](list *vector.Vector) kernel {
	items := vector.Values[T](list)
	listsNaN := bit(slices.ContainsFunc(items, func(x T) bool { return isNaN(x) != 0 }))
	if len(items) > mostScanned {
		set := setOf(items)
		return testRows(func(f *frame, row int32) bool {
			x := vector.Values[T](f.args[0])[row]
			return set[x] || listsNaN&isNaN(x) != 0
		})
	}
	var padded [mostScanned]T
	for i := range padded {
		padded[i] = items[i%len(items)]
	}
	return kernel{test: func(f *frame, dst []int32) []int32 {
		values, p, n := vector.Values[T](f.args[0]), padded, 0
		for _, row := range f.rows {
			x := values[row]
			dst[n] = row
			n += int(bit(x == p[0]) | bit(x == p[1]) | bit(x == p[2]) | bit(x == p[3]) |
				bit(x == p[4]) | bit(x == p[5]) | bit(x == p[6]) | bit(x == p[7]) | listsNaN&isNaN(x))
		}
		return dst[:n]
	}}
}

func inTexts(list *vector.Vector) kernel {
	views := vector.Values[vector.View](list)
	if len(views) > mostScanned || len(list.Buffers) > 0 {
		set := map[string]bool{}
		for i := range views {
			set[string(list.Bytes(i))] = true
		}
		return testRows(func(f *frame, row int32) bool { return set[string(f.args[0].Bytes(int(row)))] })
	}
	// Every item is inlined, so equal strings have equal views.
	return kernel{test: func(f *frame, dst []int32) []int32 {
		values, n := vector.Values[vector.View](f.args[0]), 0
		for _, row := range f.rows {
			x, found := values[row], uint8(0)
			for _, item := range views {
				found |= bit((x[0]^item[0])|(x[1]^item[1]) == 0)
			}
			dst[n] = row
			n += int(found)
		}
		return dst[:n]
	}}
}
