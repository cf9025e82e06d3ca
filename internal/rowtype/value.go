package rowtype

import (
	"math"
	"math/big"
	"reflect"
	"time"
	"unsafe"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// ValueOf returns v as a value of the type that its column would have, except
// that a decimal keeps its own digits and a time beyond the range of
// nanoseconds counts microseconds. An interface stands for what it holds.
func ValueOf[T any](v T) (vector.Value, error) {
	switch v := any(v).(type) {
	case nil:
		return vector.Value{}, nil
	case vector.Value:
		return v, nil
	}
	source := reflect.ValueOf(v)
	c, err := codecOf(source.Type())
	if err != nil {
		return vector.Value{}, err
	}
	src := c.allocate(1)
	c.value(src.base).Set(source)
	c = c.fittedTo(src.base)
	b := vector.NewBuilder(nil, c.column.Type)
	if err := new(encoder).encode(c, b, src); err != nil {
		return vector.Value{}, err
	}
	return b.Vector().Value(0), nil
}

// fittedTo returns c with a column type that suits the one value at p.
func (c *codec) fittedTo(p unsafe.Pointer) *codec {
	fitted := *c
	switch t := &fitted.column.Type; c.form {
	case formTime:
		at := (*time.Time)(p)
		if _, fits := storeTime(at, t); !fits && !at.IsZero() && at.Nanosecond()%1e3 == 0 {
			t.Precision = 6
		}
	case formDecimal:
		d := *(*vector.Dec)(p)
		scale := min(max(d.Scale, 0), vector.MaxPrecision)
		for *t = vector.DecimalOf(max(scale, 1), scale); t.Precision < vector.MaxPrecision; t.Precision++ {
			if _, fits := rescale(d, *t); fits {
				break
			}
		}
	}
	return &fitted
}

// As returns v as a T. Its type may differ from that of T's column where no
// information is lost, and a struct's fields are matched by name.
func As[T any](v vector.Value) (T, error) {
	var result, zero T
	c, err := codecOf(reflect.TypeFor[T]())
	if err == nil {
		err = c.assign(unsafe.Pointer(&result), v)
	}
	if err != nil {
		return zero, err
	}
	return result, nil
}

// assign sets the zero value at p to v.
func (c *codec) assign(p unsafe.Pointer, v vector.Value) error {
	switch kind := v.Type.Kind; {
	case !v.Valid && c.column.Nullable:
	case !v.Valid:
		return c.errNull()
	case c.form == formPointer:
		target := c.children[0].allocate(1)
		c.setElements(p, target)
		return c.children[0].assign(target.base, v)
	case c.form == formNullable:
		*c.isValid(p) = true
		return c.children[0].assign(p, v)
	case c.form == formStruct && kind == vector.Struct:
		for _, field := range c.children {
			i, err := v.Type.Fields.Find(field.column.Name)
			if err != nil {
				return field.errorf("%w", err)
			}
			if err := field.assign(unsafe.Add(p, field.offset), v.Items[i]); err != nil {
				return err
			}
		}
	case kind.IsNested() && kind == c.column.Type.Kind:
		return c.assignList(p, v.Items)
	case kind.IsView() && c.column.Type.Kind.IsView():
		return c.assignText(p, v.Text)
	case !c.assignScalar(p, v):
		return c.errorf("the type %s cannot hold the %s value %s; cast the value or use another type", c.goType, v.Type, v)
	}
	return nil
}

func (c *codec) assignText(p unsafe.Pointer, text string) error {
	switch {
	case c.form == formString:
		*(*string)(p) = text
	case c.form == formBytes:
		*(*[]byte)(p) = []byte(text)
	case len(text) != int(c.size):
		return c.errLength(len(text))
	default:
		copy(unsafe.Slice((*byte)(p), c.size), text)
	}
	return nil
}

func (c *codec) assignList(p unsafe.Pointer, items []vector.Value) error {
	element := c.children[0]
	var elements span
	if c.form != formArray {
		elements = element.allocate(len(items))
	} else if elements = c.elements(p); elements.n != len(items) {
		return c.errLength(len(items))
	}
	for i, item := range items {
		if c.form != formMap {
			if err := element.assign(elements.at(i), item); err != nil {
				return err
			}
			continue
		}
		for j, part := range element.children {
			if err := part.assign(unsafe.Add(elements.at(i), part.offset), item.Items[j]); err != nil {
				return err
			}
		}
	}
	switch c.form {
	case formSlice:
		c.setElements(p, elements)
	case formMap:
		c.setEntries(p, elements)
	}
	return nil
}

// assignScalar reports whether the value at p could take v with no loss.
func (c *codec) assignScalar(p unsafe.Pointer, v vector.Value) bool {
	from, to := v.Type.Kind, c.column.Type.Kind
	exact := from.IsSigned() || from.IsUnsigned() || from == vector.Decimal
	switch {
	case c.form == formTime && vector.Date <= from && from <= vector.Instant:
		*(*time.Time)(p) = loadTime(int64(v.Int.Lo), &v.Type)
	case c.goType == durationType && (from == vector.Duration || from == vector.Time):
		*(*int64)(p) = int64(v.Int.Lo)
	case c.form == formDecimal && exact:
		*(*vector.Dec)(p) = vector.Dec{Unscaled: v.Int, Scale: int(v.Type.Scale)}
	case to == vector.Bool && from == vector.Bool:
		*(*bool)(p) = v.Int.Lo != 0
	case to.IsFloat() && from.IsFloat():
		c.value(p).SetFloat(v.Float)
		return c.value(p).Float() == v.Float || math.IsNaN(v.Float)
	case c.form == formPlain && to != vector.Duration && (exact || from.IsFloat()):
		return assignNumber(c.value(p), v)
	default:
		return false
	}
	return true
}

func assignNumber(dst reflect.Value, v vector.Value) bool {
	number := new(big.Rat).SetFrac(v.Int.Big(), convert.Pow10(int(v.Type.Scale)).Big())
	if v.Type.Kind.IsFloat() && number.SetFloat64(v.Float) == nil {
		return false
	}
	switch n := number.Num(); {
	case dst.CanFloat():
		f, exact := number.Float64()
		dst.SetFloat(f)
		return exact && dst.Float() == f
	case dst.CanInt() && number.IsInt() && n.IsInt64() && !dst.OverflowInt(n.Int64()):
		dst.SetInt(n.Int64())
	case dst.CanUint() && number.IsInt() && n.IsUint64() && !dst.OverflowUint(n.Uint64()):
		dst.SetUint(n.Uint64())
	default:
		return false
	}
	return true
}
