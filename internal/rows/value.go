package rows

import "github.com/millrace/millrace/vector"

// AppendValue appends a row, which is not NULL, with every bit kept.
func AppendValue(dst []byte, v *vector.Vector, row int) []byte {
	v, row = v.Resolve(row)
	return serialize(dst, v, row)
}

// DecodeValue adds to b a value that AppendValue wrote.
func DecodeValue(b *vector.Builder, data []byte) { deserialize(b, data) }
