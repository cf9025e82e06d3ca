package scalar

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/vector"
)

// CheckType returns an error if a type that a user wrote is malformed.
func CheckType(t vector.Type) error {
	const mostSecondDigits = 9
	switch kind := t.Kind; {
	case kind > vector.Struct:
		return fmt.Errorf("there is no kind of type numbered %d", uint8(kind))
	case kind == vector.Decimal && (t.Precision < 1 || t.Precision > vector.MaxPrecision || t.Scale > t.Precision):
		return fmt.Errorf("%s is not a type: the precision is from 1 to %d, and the scale from 0 to the precision", t, vector.MaxPrecision)
	case vector.Time <= kind && kind <= vector.Instant && t.Precision > mostSecondDigits:
		return fmt.Errorf("%s is not a type: the precision is from 0 to %d", t, mostSecondDigits)
	case kind == vector.List && len(t.Fields) != 1:
		return errors.New("a list type needs an element type; use vector.ListOf")
	case kind == vector.Map && (len(t.Fields) != 1 || len(t.Fields[0].Type.Fields) != 2):
		return errors.New("a map type needs key and value types; use vector.MapOf")
	}
	for _, f := range t.Fields {
		if err := CheckType(f.Type); err != nil {
			return err
		}
	}
	return nil
}

// LiteralOf returns the bound literal of a value.
func LiteralOf(value vector.Value) *Expr {
	return &Expr{Op: Literal, Value: value, Type: value.Type, Nullable: !value.Valid}
}
