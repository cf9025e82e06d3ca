package over

import (
	"math"

	"github.com/millrace/millrace/vector"
)

// numbers reads a flat vector of any fixed-width type as integers that order as its values do.
type numbers struct {
	*vector.Vector
	width           int
	float, unsigned bool
}

func numbersOf(v *vector.Vector) numbers {
	return numbers{v, v.Type.Width(), v.Type.Kind.IsFloat(), v.Type.Kind.IsUnsigned()}
}

func (n *numbers) at(row int) vector.Int128 {
	var value int64
	switch {
	case n.float:
		return rankOf(n.floatAt(row))
	case n.width == 8:
		value = vector.Values[int64](n.Vector)[row]
	case n.width == 4:
		value = int64(vector.Values[int32](n.Vector)[row])
	case n.width == 2:
		value = int64(vector.Values[int16](n.Vector)[row])
	case n.width == 1:
		value = int64(int8(n.Data[row]))
	default:
		return vector.Values[vector.Int128](n.Vector)[row]
	}
	if n.unsigned {
		return vector.Int128{Lo: uint64(value) & (math.MaxUint64 >> (64 - 8*n.width))}
	}
	return vector.Widen(value)
}

func (n *numbers) floatAt(row int) float64 {
	if n.width == 4 {
		return float64(vector.Values[float32](n.Vector)[row])
	}
	return vector.Values[float64](n.Vector)[row]
}

// rankOf orders floats as sorting does: the zeros are equal, and NaN is above all.
func rankOf(f float64) vector.Int128 {
	if math.IsNaN(f) {
		return vector.Widen(math.MaxInt64)
	}
	magnitude := int64(math.Float64bits(math.Abs(f)))
	if f < 0 {
		magnitude = -magnitude
	}
	return vector.Widen(magnitude)
}

// appendNumber undoes at.
func appendNumber(b *vector.Builder, n vector.Int128) {
	t := b.Type()
	if t.Kind.IsFloat() {
		rank := int64(n.Lo)
		f := math.Copysign(math.Float64frombits(uint64(max(rank, -rank))), float64(rank))
		if t.Kind == vector.Float32 {
			n.Lo = uint64(math.Float32bits(float32(f)))
		} else {
			n.Lo = math.Float64bits(f)
		}
	}
	switch t.Width() {
	case 1:
		vector.Append(b, uint8(n.Lo))
	case 2:
		vector.Append(b, uint16(n.Lo))
	case 4:
		vector.Append(b, uint32(n.Lo))
	case 8:
		vector.Append(b, n.Lo)
	default:
		vector.Append(b, n)
	}
}

func add(a, b vector.Int128) (sum vector.Int128, overflows bool) {
	sum = a.Add(b)
	return sum, (sum.Hi^a.Hi)&(sum.Hi^b.Hi) < 0
}
