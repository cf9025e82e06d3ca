package datagen

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// fill appends n values, the first of which is that of row first of the table.
type fill func(b *vector.Builder, random *rand.Rand, first int64, n int)

// field makes the values of a column, or of a part of one.
type field struct {
	fill  fill
	rows  int64   // how many it can make
	bytes float64 // of one value, at most
}

// fieldOptions are the options whose keys start with a prefix.
type fieldOptions struct {
	*connector.Options
	prefix string
	zone   *time.Location
}

const (
	defaultTextLength = 100
	defaultElements   = 3
)

func (o fieldOptions) field(t types.Type) (field, error) {
	if o.Choice(o.prefix+"kind", "random", "sequence") == "sequence" {
		return o.sequence(t)
	}
	return o.random(t)
}

func (o fieldOptions) sequence(t types.Type) (field, error) {
	least, most := integerRange(t)
	for _, key := range []string{"start", "end"} {
		if _, set := o.Lookup(o.prefix + key); !set {
			return field{}, fmt.Errorf("a sequence needs the option '%s%s'", o.prefix, key)
		}
	}
	start := o.Int(o.prefix+"start", 0, least, most)
	end := o.Int(o.prefix+"end", start, start, most)
	f := field{rows: int64(min(uint64(end-start), unlimited-2)) + 1, bytes: 32}
	switch {
	case t.Kind.IsInteger():
		f.fill = integers(t, func(_ *rand.Rand, row int64) int64 { return start + row })
	case t.Kind.IsFloat():
		f.fill = floats(t, func(_ *rand.Rand, row int64) float64 { return float64(start + row) })
	case t.Kind == types.Decimal:
		f.fill = decimals(t, func(_ *rand.Rand, row int64) vector.Int128 {
			unscaled, _ := convert.Rescale(vector.Widen(start+row), t.Scale)
			return unscaled
		})
	case t.Kind.IsText():
		f.fill = texts(func(dst []byte, _ *rand.Rand, row int64) []byte { return strconv.AppendInt(dst, start+row, 10) })
	case t.Kind.IsBinary():
		f.fill = texts(func(dst []byte, _ *rand.Rand, row int64) []byte {
			return binary.BigEndian.AppendUint64(dst, uint64(start+row))
		})
	default:
		return f, fmt.Errorf("option '%skind': a sequence cannot have the type %s", o.prefix, t.Name())
	}
	return f, nil
}

func integerRange(t types.Type) (least, most int64) {
	switch whole := t.Precision - t.Scale; {
	case t.Kind.IsInteger():
		most = math.MaxInt64 >> (64 - 8*t.Vector().Width())
		return -most - 1, most
	case t.Kind == types.Decimal && whole <= 18:
		return 1 - convert.Pow10Int64(whole), convert.Pow10Int64(whole) - 1
	}
	return math.MinInt64, math.MaxInt64
}

func (o fieldOptions) random(t types.Type) (f field, err error) {
	f = field{rows: unlimited, bytes: float64(t.Vector().Width())}
	switch {
	case t.Kind == types.Boolean:
		f.fill = integers(t, func(random *rand.Rand, _ int64) int64 { return random.Int64() & 1 })
	case t.Kind.IsInteger(), t.Kind.IsInterval():
		f.fill = o.randomIntegers(t)
	case t.Kind.IsFloat():
		least, most := o.floatRange(0, map[types.Kind]float64{types.Float: math.MaxFloat32, types.Double: math.MaxFloat64}[t.Kind])
		f.fill = floats(t, func(random *rand.Rand, _ int64) float64 { return between(least, most, random) })
	case t.Kind == types.Decimal:
		f.fill = o.randomDecimals(t)
	case t.Kind.IsText(), t.Kind.IsBinary():
		f = o.randomTexts(t)
	case t.Kind.IsTemporal():
		f.fill = o.clock(t)
	case t.Kind.IsNested():
		f, err = o.nested(t)
	default:
		err = fmt.Errorf("%s: datagen cannot make values of type %s", strings.TrimSuffix(o.prefix, "."), t.Name())
	}
	rate := o.float("null-rate", 0, 0, 1)
	if rate > 0 && !t.Nullable {
		o.Refuse(o.prefix+"null-rate", "the field is NOT NULL")
	} else if rate > 0 {
		f.fill = withNulls(f.fill, rate)
	}
	return f, err
}

func (o fieldOptions) float(key string, unset, least, most float64) float64 {
	text, _ := o.Lookup(o.prefix + key)
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err == nil && least <= value && value <= most {
		return value
	}
	o.Refuse(o.prefix+key, fmt.Sprintf("it must be a number from %g to %g", least, most))
	return unset
}

// floatRange returns min and max, which are at most limit from zero.
func (o fieldOptions) floatRange(usualLeast, limit float64) (least, most float64) {
	most = o.float("max", limit, -limit, limit)
	if most < usualLeast {
		usualLeast = -limit
	}
	return o.float("min", usualLeast, -limit, most), most
}

func between(least, most float64, random *rand.Rand) float64 {
	share := random.Float64()
	return min(max(least*(1-share)+most*share, least), most)
}

func (o fieldOptions) randomIntegers(t types.Type) fill {
	least, most := integerRange(t)
	unit := int64(1)
	switch t.Kind {
	case types.YearMonth:
		least, most = 0, 120_000
	case types.DayTime:
		unit = int64(time.Millisecond)
		least, most = math.MinInt64/unit, math.MaxInt64/unit
	default:
	}
	least = o.Int(o.prefix+"min", least, least, most)
	span := uint64(o.Int(o.prefix+"max", most, least, most)-least) + 1
	if span == 0 {
		return integers(t, func(random *rand.Rand, _ int64) int64 { return int64(random.Uint64()) })
	}
	return integers(t, func(random *rand.Rand, _ int64) int64 { return (least + int64(random.Uint64N(span))) * unit })
}

func (o fieldOptions) randomDecimals(t types.Type) fill {
	least, most := o.floatRange(0, math.Pow10(t.Precision-t.Scale))
	greatest := convert.Pow10(t.Precision).Add(vector.Widen(-1))
	return decimals(t, func(random *rand.Rand, _ int64) vector.Int128 {
		value := between(least, most, random)
		if unscaled, fits := convert.FloatToDecimal(value, 64, t.Precision, t.Scale); fits {
			return unscaled
		}
		if value < 0 {
			return greatest.Neg()
		}
		return greatest
	})
}

func (o fieldOptions) randomTexts(t types.Type) field {
	length, varies := int64(t.Precision), false
	if t.Kind == types.Varchar || t.Kind == types.Varbinary {
		if length == types.MaxLength {
			length = defaultTextLength
		}
		length, varies = o.Int(o.prefix+"length", length, 1, int64(t.Precision)), o.Bool(o.prefix+"var-len", false)
	}
	return field{rows: unlimited, bytes: float64(16 + length), fill: texts(func(dst []byte, random *rand.Rand, _ int64) []byte {
		n := int(length)
		if varies {
			n = 1 + random.IntN(n)
		}
		for len(dst) < n {
			dst = binary.LittleEndian.AppendUint64(dst, random.Uint64())
		}
		for i := 0; t.Kind.IsText() && i < n; i++ {
			dst[i] = "0123456789abcdef"[dst[i]&15]
		}
		return dst[:n]
	})}
}

// clock gives the current date, time or timestamp, the last less up to max-past.
func (o fieldOptions) clock(t types.Type) fill {
	var past time.Duration
	if t.Kind.IsTimestamp() {
		past = o.Duration(o.prefix+"max-past", 0)
	}
	const day = convert.SecondsPerDay * int64(time.Second)
	step, unit := convert.Pow10Int64(9-t.Precision), int64(time.Second)
	if t.Kind != types.Date {
		unit /= t.Vector().UnitsPerSecond()
	}
	return func(b *vector.Builder, random *rand.Rand, first int64, n int) {
		now := time.Now().In(o.zone)
		nanos := now.UnixNano()
		if _, offset := now.Zone(); t.Kind != types.TimestampLTZ {
			nanos += int64(offset) * int64(time.Second)
		}
		integers(t, func(random *rand.Rand, _ int64) int64 {
			switch t.Kind {
			case types.Date:
				return nanos / day
			case types.Time:
				return nanos % day / step * step
			default:
				return (nanos - random.Int64N(int64(past)+1)) / step * step / unit
			}
		})(b, random, first, n)
	}
}

func (o fieldOptions) nested(t types.Type) (field, error) {
	names := map[types.Kind][]string{types.Array: {"element"}, types.Multiset: {"element"}, types.Map: {"key", "value"}}[t.Kind]
	elements := 1
	if t.Kind == types.Row {
		names = types.Schema(t.Fields).Names()
	} else {
		elements = int(o.Int(o.prefix+"length", defaultElements, 0, math.MaxInt32))
	}
	whole := field{rows: unlimited, bytes: 4}
	var parts []fill
	for i, name := range names {
		partType := t.Fields[i].Type
		if i == 0 && (t.Kind == types.Map || t.Kind == types.Multiset) {
			partType.Nullable = false
		}
		part, err := fieldOptions{o.Options, o.prefix + name + ".", o.zone}.random(partType)
		if err != nil {
			return whole, err
		}
		parts, whole.bytes = append(parts, part.fill), whole.bytes+part.bytes*float64(elements)
	}
	switch t.Kind {
	case types.Map:
		whole.fill = entries(parts[0], parts[1], elements)
	case types.Multiset:
		whole.fill = entries(parts[0], nil, elements)
	default:
		whole.fill = children(parts, elements)
	}
	return whole, nil
}
