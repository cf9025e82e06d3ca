package types

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/vector"
)

var kindByName = func() map[string]Kind {
	byName := map[string]Kind{"STRING": Varchar, "BYTES": Varbinary, "INTERVAL": DayTime}
	for kind, k := range kinds {
		byName[k.name] = Kind(kind)
	}
	return byName
}()

// FromSyntax returns the type that was written. The caller adds the place to an error.
func FromSyntax(node *syntax.Type) (Type, error) {
	kind, found := kindByName[node.Name]
	if !found {
		return Type{}, fmt.Errorf("the type %s is not supported", node.Name)
	}
	t, err := kind.Type(), error(nil)
	switch {
	case kind == DayTime && (node.Interval.From == "YEAR" || node.Interval.From == "MONTH"):
		t = YearMonth.Type()
	case kind.IsNested():
		t, err = nestedFromSyntax(kind, node.Fields)
	case len(node.Params) > 0 && !kind.IsFloat():
		t, err = withParams(kind, node.Params)
	}
	return t.WithNullable(!node.NotNull), err
}

func withParams(kind Kind, params []int) (Type, error) {
	const mostSecondDigits = 9
	t, least, most := kind.Of(params[0]), 1, MaxLength
	switch {
	case kind == Decimal:
		if most = vector.MaxPrecision; len(params) > 1 {
			t.Scale = params[1]
		}
	case kind == Time || kind.IsTimestamp():
		least, most = 0, mostSecondDigits
	case !kind.IsText() && !kind.IsBinary():
		return t, fmt.Errorf("%s takes no length or precision", kind)
	}
	if t.Precision < least || t.Precision > most {
		return t, fmt.Errorf("%s is not a type: the length or precision is from %d to %d", t.Name(), least, most)
	}
	if t.Scale > t.Precision {
		return t, fmt.Errorf("%s is not a type: the scale is at most the precision", t.Name())
	}
	return t, nil
}

func nestedFromSyntax(kind Kind, nodes []syntax.Field) (Type, error) {
	var fields []Column
	for _, node := range nodes {
		t, err := FromSyntax(node.Type)
		if err != nil {
			return Type{}, err
		}
		if kind == Row && slices.ContainsFunc(fields, func(f Column) bool { return f.Name == node.Name.Name }) {
			return Type{}, fmt.Errorf("the ROW has two fields named %s; rename one", node.Name.Name)
		}
		fields = append(fields, Column{node.Name.Name, t})
	}
	switch kind {
	case Array:
		return ArrayOf(fields[0].Type), nil
	case Multiset:
		return MultisetOf(fields[0].Type), nil
	case Map:
		return MapOf(fields[0].Type, fields[1].Type), nil
	}
	return RowOf(fields...), nil
}
