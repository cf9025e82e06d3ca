// Package arrow17 converts between github.com/apache/arrow/go/v17 and
// github.com/apache/arrow-go/v18, the version that Millrace's API uses.
//
// No data is copied. A result holds its own references to what it was made
// from, so the caller releases both, in any order. An extension type that the
// other version has not registered becomes its storage type.
package arrow17

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
	array17 "github.com/apache/arrow/go/v17/arrow/array"
	ipc17 "github.com/apache/arrow/go/v17/arrow/ipc"
	memory17 "github.com/apache/arrow/go/v17/arrow/memory"
)

// FromSchema converts a v17 schema to v18.
func FromSchema(schema *arrow17.Schema) (*arrow.Schema, error) {
	var message bytes.Buffer
	if err := ipc17.NewWriter(&message, ipc17.WithSchema(schema)).Close(); err != nil {
		return nil, fmt.Errorf("converting a schema from Arrow v17: %w", err)
	}
	reader, err := ipc.NewReader(&message, ipc.WithEnsureNativeEndian(false))
	if err != nil {
		return nil, fmt.Errorf("converting a schema from Arrow v17: %w", err)
	}
	defer reader.Release()
	return reader.Schema(), nil
}

// ToSchema converts a v18 schema to v17, which lacks 32-bit and 64-bit decimals.
func ToSchema(schema *arrow.Schema) (*arrow17.Schema, error) {
	var message bytes.Buffer
	if err := ipc.NewWriter(&message, ipc.WithSchema(schema)).Close(); err != nil {
		return nil, fmt.Errorf("converting a schema to Arrow v17: %w", err)
	}
	reader, err := ipc17.NewReader(&message, ipc17.WithEnsureNativeEndian(false))
	if err != nil {
		return nil, fmt.Errorf("converting a schema to Arrow v17: %w", err)
	}
	defer reader.Release()
	return reader.Schema(), nil
}

// FromRecord converts a v17 record to v18. For many records, [FromReader] converts the schema only once.
func FromRecord(record arrow17.Record) (arrow.RecordBatch, error) {
	schema, err := FromSchema(record.Schema())
	if err != nil {
		return nil, err
	}
	return fromRecord(schema, record), nil
}

// ToRecord converts a v18 record to v17. For many records, [ToReader] converts the schema only once.
func ToRecord(record arrow.RecordBatch) (arrow17.Record, error) {
	schema, err := ToSchema(record.Schema())
	if err != nil {
		return nil, err
	}
	return toRecord(schema, record), nil
}

func fromRecord(schema *arrow.Schema, record arrow17.Record) arrow.RecordBatch {
	columns := make([]arrow.Array, record.NumCols())
	for i, column := range record.Columns() {
		data := fromData(schema.Field(i).Type, column.Data())
		columns[i] = array.MakeFromData(data)
		data.Release()
	}
	defer releaseAll(columns)
	return array.NewRecordBatch(schema, columns, record.NumRows())
}

func toRecord(schema *arrow17.Schema, record arrow.RecordBatch) arrow17.Record {
	columns := make([]arrow17.Array, record.NumCols())
	for i, column := range record.Columns() {
		data := toData(schema.Field(i).Type, column.Data())
		columns[i] = array17.MakeFromData(data)
		data.Release()
	}
	defer releaseAll(columns)
	return array17.NewRecord(schema, columns, record.NumRows())
}

func fromData(t arrow.DataType, source arrow17.ArrayData) *array.Data {
	storage := t
	if extension, ok := t.(arrow.ExtensionType); ok {
		storage = extension.StorageType()
	}
	buffers := shareBuffers(source.Buffers(), func(b []byte, l loan) *memory.Buffer { return memory.NewBufferWithAllocator(b, l) })
	defer releaseAll(buffers)
	children := make([]arrow.ArrayData, len(source.Children()))
	for i, child := range source.Children() {
		children[i] = fromData(storage.(arrow.NestedType).Fields()[i].Type, child)
	}
	defer releaseAll(children)
	data := array.NewData(t, source.Len(), buffers, children, source.NullN(), source.Offset())
	if dictionary, ok := storage.(*arrow.DictionaryType); ok && source.Dictionary().(*array17.Data) != nil {
		values := fromData(dictionary.ValueType, source.Dictionary())
		data.SetDictionary(values)
		values.Release()
	}
	return data
}

func toData(t arrow17.DataType, source arrow.ArrayData) *array17.Data {
	storage := t
	if extension, ok := t.(arrow17.ExtensionType); ok {
		storage = extension.StorageType()
	}
	buffers := shareBuffers(source.Buffers(), func(b []byte, l loan) *memory17.Buffer { return memory17.NewBufferWithAllocator(b, l) })
	defer releaseAll(buffers)
	children := make([]arrow17.ArrayData, len(source.Children()))
	for i, child := range source.Children() {
		children[i] = toData(storage.(arrow17.NestedType).Fields()[i].Type, child)
	}
	defer releaseAll(children)
	data := array17.NewData(t, source.Len(), buffers, children, source.NullN(), source.Offset())
	if dictionary, ok := storage.(*arrow17.DictionaryType); ok && source.Dictionary().(*array.Data) != nil {
		values := toData(dictionary.ValueType, source.Dictionary())
		data.SetDictionary(values)
		values.Release()
	}
	return data
}

type counted interface {
	comparable
	Retain()
	Release()
}

func releaseAll[T counted](all []T) {
	var none T
	for _, one := range all {
		if one != none {
			one.Release()
		}
	}
}

// shareBuffers wraps each buffer that is not nil in one of the other version.
func shareBuffers[To any, From interface {
	counted
	Bytes() []byte
}](buffers []From, wrap func([]byte, loan) To) []To {
	var none From
	shared := make([]To, len(buffers))
	for i, buffer := range buffers {
		if buffer != none {
			buffer.Retain()
			shared[i] = wrap(buffer.Bytes(), buffer.Release)
		}
	}
	return shared
}

// loan is the allocator of a wrapping buffer. Freeing releases the buffer inside.
type loan func()

func (l loan) Free([]byte) { l() }

func (loan) Allocate(size int) []byte { return make([]byte, size) }

func (l loan) Reallocate(size int, old []byte) []byte {
	grown := l.Allocate(size)
	copy(grown, old)
	return grown
}
