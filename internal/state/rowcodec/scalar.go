package rowcodec

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/millrace/millrace/internal/keys"
)

// load returns the number that stands for the value at p, whose class is below classWide.
func (c class) load(p unsafe.Pointer) uint64 {
	switch c {
	case classInt8:
		return zigzag(int64(*(*int8)(p)))
	case classInt16:
		return zigzag(int64(*(*int16)(p)))
	case classInt32:
		return zigzag(int64(*(*int32)(p)))
	case classInt64:
		return zigzag(*(*int64)(p))
	case classUint8:
		return uint64(*(*uint8)(p))
	case classUint16:
		return uint64(*(*uint16)(p))
	case classUint32:
		return uint64(*(*uint32)(p))
	case classFloat32:
		return uint64(bits.ReverseBytes32(keys.Float32Bits(*(*float32)(p))))
	case classFloat64:
		return bits.ReverseBytes64(keys.Float64Bits(*(*float64)(p)))
	}
	return *(*uint64)(p)
}

// store is the reverse of load.
func (c class) store(p unsafe.Pointer, n uint64) {
	switch c {
	case classInt8:
		*(*int8)(p) = int8(unzigzag(n))
	case classInt16:
		*(*int16)(p) = int16(unzigzag(n))
	case classInt32:
		*(*int32)(p) = int32(unzigzag(n))
	case classInt64:
		*(*int64)(p) = unzigzag(n)
	case classUint8:
		*(*uint8)(p) = uint8(n)
	case classUint16:
		*(*uint16)(p) = uint16(n)
	case classUint32:
		*(*uint32)(p) = uint32(n)
	case classFloat32:
		*(*float32)(p) = math.Float32frombits(bits.ReverseBytes32(uint32(n)))
	case classFloat64:
		*(*float64)(p) = math.Float64frombits(bits.ReverseBytes64(n))
	default:
		*(*uint64)(p) = n
	}
}

var widths = [...]int{1, 2, 4, 8, 1, 2, 4, 8, 4, 8}

// at returns the address of a value in a vector's data.
func (c class) at(data []byte, row int) unsafe.Pointer { return unsafe.Pointer(&data[row*widths[c]]) }
