package arrow17

import (
	"errors"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
	array17 "github.com/apache/arrow/go/v17/arrow/array"
)

var errOtherSchema = errors.New("an Arrow record does not have the schema of its reader")

// FromReader converts a v17 reader to v18.
func FromReader(source array17.RecordReader) (array.RecordReader, error) {
	schema, err := FromSchema(source.Schema())
	if err != nil {
		return nil, err
	}
	return newReader(source, schema, func() (arrow.RecordBatch, error) {
		if !source.Record().Schema().Equal(source.Schema()) {
			return nil, errOtherSchema
		}
		return fromRecord(schema, source.Record()), nil
	}), nil
}

// ToReader converts a v18 reader to v17.
func ToReader(source array.RecordReader) (array17.RecordReader, error) {
	schema, err := ToSchema(source.Schema())
	if err != nil {
		return nil, err
	}
	return newReader(source, schema, func() (arrow17.Record, error) {
		if !source.RecordBatch().Schema().Equal(source.Schema()) {
			return nil, errOtherSchema
		}
		return toRecord(schema, source.RecordBatch()), nil
	}), nil
}

// cursor is what the readers of both versions have in common.
type cursor interface {
	Retain()
	Release()
	Next() bool
	Err() error
}

// reader is a record reader of either version.
type reader[Schema any, Record counted] struct {
	source     cursor
	schema     Schema
	convert    func() (Record, error) // the source's current record
	current    Record
	err        error
	references atomic.Int64
}

func newReader[Schema any, Record counted](source cursor, schema Schema, convert func() (Record, error)) *reader[Schema, Record] {
	source.Retain()
	r := &reader[Schema, Record]{source: source, schema: schema, convert: convert}
	r.Retain()
	return r
}

func (r *reader[Schema, Record]) Schema() Schema      { return r.schema }
func (r *reader[Schema, Record]) Record() Record      { return r.current }
func (r *reader[Schema, Record]) RecordBatch() Record { return r.current }
func (r *reader[Schema, Record]) Retain()             { r.references.Add(1) }

func (r *reader[Schema, Record]) Release() {
	if r.references.Add(-1) == 0 {
		r.dropCurrent()
		r.source.Release()
	}
}

func (r *reader[Schema, Record]) Next() bool {
	r.dropCurrent()
	if r.err != nil || !r.source.Next() {
		return false
	}
	r.current, r.err = r.convert()
	return r.err == nil
}

func (r *reader[Schema, Record]) Err() error {
	if r.err != nil {
		return r.err
	}
	return r.source.Err()
}

func (r *reader[Schema, Record]) dropCurrent() {
	var none Record
	if r.current != none {
		r.current.Release()
		r.current = none
	}
}
