package changelog

import (
	"bytes"
	"encoding/binary"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// materializer keeps a key's rows in order of arrival, each followed by its length.
type materializer struct {
	streamop.Keyed
	spec    Materialize
	scratch []byte
}

const lengthBytes = 4

// NewMaterialize returns one subtask's operator.
func NewMaterialize(s Materialize) flow.Operator { return &materializer{spec: s} }

func (o *materializer) Open(ctx *flow.Context, out flow.Output) error {
	s := o.spec
	return o.Init(ctx, out, s.Input, s.Key, s.TTL, state.Spec{Name: "history", Layout: "v1 written " + streamop.Types(s.Input)})
}

func (o *materializer) Push(batch *vector.Batch) error {
	rows := batch.Selected()
	ids, err := o.Upsert(0, batch, rows)
	if err != nil {
		return err
	}
	encoded := o.Encoder.Encode(batch.Columns, rows, batch.Len)
	for i, id := range ids {
		if streamop.Retracts(streamop.KindOf(batch, rows[i])) {
			o.retract(id, encoded[i])
		} else {
			o.add(id, encoded[i])
		}
	}
	deleteEmpty(o.Table, ids)
	return o.Changes.Flush()
}

func (o *materializer) add(id int32, row []byte) {
	kind := vector.UpdateAfter
	if len(o.Table.Bytes(id)) == 0 {
		kind = vector.Insert
	}
	o.Changes.Add(kind, row)
	o.scratch = binary.LittleEndian.AppendUint32(append(o.scratch[:0], row...), uint32(len(row)))
	o.Table.AppendBytes(id, o.scratch)
}

// retract removes the oldest copy of a row. One that is absent has expired.
func (o *materializer) retract(id int32, row []byte) {
	history, end := o.Table.Bytes(id), 0
	for rest := history; len(rest) > 0; {
		last, before := cutLast(rest)
		if bytes.Equal(last, row) {
			end = len(rest)
		}
		rest = before
	}
	if end == 0 {
		return
	}
	o.scratch = append(append(o.scratch[:0], history[:end-lengthBytes-len(row)]...), history[end:]...)
	if len(o.scratch) == 0 {
		o.Changes.Add(vector.Delete, row)
	} else if end == len(history) {
		latest, _ := cutLast(o.scratch)
		o.Changes.Add(vector.UpdateAfter, latest)
	}
	o.Table.SetBytes(id, o.scratch)
}

func cutLast(history []byte) (row, before []byte) {
	end := len(history) - lengthBytes
	start := end - int(binary.LittleEndian.Uint32(history[end:]))
	return history[start:end], history[:start]
}
