package vector

import (
	"math"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace/millrace/internal/simd"
)

const maxOffset = math.MaxInt32

func (c *importedColumn) loadFixed(t arrow.DataType, data arrow.ArrayData, from int) error {
	n := c.out.Len
	switch t := t.(type) {
	case *arrow.BooleanType:
		bits, dst := bufferBytes(data, 1), output[uint8](c)
		for i := range dst {
			dst[i] = bits[(from+i)>>3] >> ((from + i) & 7) & 1
		}
		return nil
	case *arrow.Float16Type:
		dst := output[float32](c)
		for i, half := range bufferValues[uint16](data, from, n) {
			dst[i] = widenHalf(half)
		}
		return nil
	case *arrow.Date64Type:
		return c.loadDays(bufferValues[int64](data, from, n))
	case *arrow.Time32Type:
		dst, factor := output[int64](c), int64(t.Unit.Multiplier())
		for i, value := range bufferValues[int32](data, from, n) {
			dst[i] = int64(value) * factor
		}
		return nil
	case arrow.TemporalWithUnit:
		if factor := int64(t.TimeUnit().Multiplier()) * c.typ.UnitsPerSecond() / int64(time.Second); factor > 1 {
			return c.loadScaled(bufferValues[int64](data, from, n), factor)
		}
	case arrow.DecimalType:
		if width := t.BitWidth() / 8; width < c.typ.Width() && width == 4 {
			convert(output[int64](c), bufferValues[int32](data, from, n))
			return nil
		} else if width != c.typ.Width() {
			return c.loadNarrowed(bufferValues[int64](data, from*width/8, n*width/8), width/8)
		}
	}
	c.share(data, from, c.typ.Width())
	return nil
}

// share makes the record's own values the output, unless they are misaligned.
func (c *importedColumn) share(data arrow.ArrayData, from, width int) {
	c.out.Data = bufferValues[byte](data, from*width, c.out.Len*width)
	if uintptr(unsafe.Pointer(&c.out.Data[0]))%uintptr(min(width, 8)) != 0 {
		copy(scratch[byte](c.account, &c.data, len(c.out.Data)), c.out.Data)
		c.out.Data = c.data
	}
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func convert[To, From integer](dst []To, src []From) {
	dst = dst[:len(src)]
	for i, value := range src {
		dst[i] = To(value)
	}
}

// widenHalf converts a half-precision float, subnormal ones too.
func widenHalf(half uint16) float32 {
	const exponentMask = 0x7C00
	sign, rest := uint32(half>>15)<<31, uint32(half&0x7FFF)<<13
	if half&exponentMask == exponentMask {
		return math.Float32frombits(sign | 0xFF<<23 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112
}

func (c *importedColumn) loadDays(millis []int64) error {
	const millisPerDay = 24 * 60 * 60 * 1000
	dst := output[int32](c)
	for i, value := range millis {
		days := value/millisPerDay + value%millisPerDay>>63
		if dst[i] = int32(days); int64(dst[i]) != days && !c.out.IsNull(i) {
			return c.errorf("the value %d is outside the range of %s", value, c.typ)
		}
	}
	return nil
}

func (c *importedColumn) loadScaled(src []int64, factor int64) error {
	dst, limit := output[int64](c), math.MaxInt64/factor
	for i, value := range src {
		if dst[i] = value * factor; (value > limit || value < -limit) && !c.out.IsNull(i) {
			return c.errorf("the value %d is outside the range of %s", value, c.typ)
		}
	}
	return nil
}

// loadNarrowed keeps the low words of decimals that have that many words each.
func (c *importedColumn) loadNarrowed(src []int64, words int) error {
	kept := c.typ.Width() / 8
	if kept > words {
		return c.errorf("the Arrow type is too narrow for %s", c.typ)
	}
	dst := scratch[int64](c.account, &c.data, c.out.Len*kept)
	c.out.Data = c.data
	for i := range c.out.Len {
		value := src[i*words : (i+1)*words]
		top := value[kept-1]
		dst[i*kept], dst[(i+1)*kept-1] = value[0], top
		for _, word := range value[kept:] {
			if word != top>>63 && !c.out.IsNull(i) {
				return c.errorf("a value has more digits than %s", c.typ)
			}
		}
	}
	return nil
}

func (c *importedColumn) loadText(t arrow.DataType, data arrow.ArrayData, from int) (err error) {
	n := c.out.Len
	c.buffers = c.buffers[:0]
	switch t := t.(type) {
	case *arrow.StringViewType, *arrow.BinaryViewType:
		c.share(data, from, c.typ.Width())
		for i := 2; i < len(data.Buffers()); i++ {
			c.buffers = append(c.buffers, bufferBytes(data, i))
		}
	case *arrow.FixedSizeBinaryType:
		err = makeViews(c, c.evenOffsets(from, t.ByteWidth), bufferBytes(data, 1))
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		err = makeViews(c, bufferValues[int64](data, from, n+1), bufferBytes(data, 2))
	default:
		err = makeViews(c, bufferValues[int32](data, from, n+1), bufferBytes(data, 2))
	}
	c.out.Buffers = c.buffers
	return err
}

// evenOffsets returns the offsets of the output's rows when all have one size.
func (c *importedColumn) evenOffsets(from, size int) []int64 {
	offsets := scratch[int64](c.account, &c.offsets, c.out.Len+1)
	for i := range offsets {
		offsets[i] = int64(from+i) * int64(size)
	}
	return offsets
}

// makeViews cuts text into as few buffers as the 32-bit offsets of views allow.
func makeViews[T int32 | int64](c *importedColumn, offsets []T, text []byte) error {
	var bounds [256]uint64 // each a start and an end
	views := Cast[simd.View](output[View](c))
	for len(views) > 0 {
		base, n := offsets[0], len(views)
		for offsets[n]-base > maxOffset {
			n /= 2
		}
		if n == 0 {
			return c.errorf("a value of %d bytes is longer than the limit of 2 GiB", offsets[1]-base)
		}
		buffer, long := text[base:offsets[n]], int32(0)
		for n > 0 {
			step := min(n, len(bounds))
			pairs, start := bounds[:step], int32(offsets[0]-base)
			for i, offset := range offsets[1:][:step] {
				end := int32(offset - base)
				pairs[i] = uint64(uint32(start)) | uint64(end)<<32
				long, start = long|(MaxInline-(end-start)), end
			}
			simd.MakeViews(views, buffer, int32(len(c.buffers)), Cast[int32](pairs))
			views, offsets, n = views[step:], offsets[step:], n-step
		}
		if long < 0 { // with no buffer, operators need not look for long strings
			c.buffers = append(c.buffers, buffer)
		}
	}
	return nil
}
