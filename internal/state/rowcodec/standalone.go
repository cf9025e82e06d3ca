package rowcodec

import (
	"cmp"
	"encoding/binary"
)

// Standalone stores Go values outside tables: as rows led by their versioned schema, so
// that a struct may gain, lose and reorder fields. It belongs to one goroutine.
type Standalone[T any] struct {
	codec  *Go[T]
	header []byte
}

// NewStandalone returns the codec of T, or an error that names the field that no column can hold.
func NewStandalone[T any]() (*Standalone[T], error) {
	codec, err := NewGo[T]()
	if err != nil {
		return nil, err
	}
	schema := MarshalSchema(codec.Schema())
	return &Standalone[T]{codec, append(binary.AppendUvarint(nil, uint64(len(schema))), schema...)}, nil
}

// Append appends the schema and the values to dst.
func (s *Standalone[T]) Append(dst []byte, values ...T) (_ []byte, err error) {
	dst = append(dst, s.header...)
	for i := 0; i < len(values) && err == nil; i++ {
		dst, err = s.codec.Append(dst, &values[i])
	}
	return dst, err
}

// Decode returns the values of one Append, which may have been of an earlier form of T.
func (s *Standalone[T]) Decode(data []byte) (values []T, err error) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, ErrDamaged
	}
	stored, err := UnmarshalSchema(data[n:][:size])
	if err != nil {
		return nil, err
	}
	data = data[n:][size:]
	transcode, err := NewTranscoder(stored, s.codec.Schema())
	if transcode != nil && err == nil {
		data, err = transcode(nil, data)
	}
	for len(data) > 0 && err == nil {
		values = append(values, *new(T))
		data, err = s.codec.Decode(&values[len(values)-1], data)
	}
	return values, err
}

// DecodeOne is Decode for exactly one value.
func (s *Standalone[T]) DecodeOne(data []byte) (value T, err error) {
	values, err := s.Decode(data)
	if err != nil || len(values) != 1 {
		return value, cmp.Or(err, ErrDamaged)
	}
	return values[0], nil
}
