package closure

import (
	"cmp"
	"math"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// NewEach returns an operator that hands each batch of records to a function,
// with a function to emit results: a map, flat map or filter.
func NewEach[T, U any](out flow.Codec[U], open flow.Opener[func(records []T, emit func(U)) error]) flow.Operator {
	e := &each[T, U]{}
	e.codec, e.fn.open = out, open
	return e
}

type each[T, U any] struct {
	flow.Stateless
	emitter[U]
	fn function[func([]T, func(U)) error]
}

func (e *each[T, U]) Push(batch *vector.Batch) error {
	if err := e.fn.ready(e.ctx); err != nil {
		return err
	}
	// A slow function must not make a job that is stopping wait for a whole batch.
	const recordsPerCheck = 32
	for records := range slices.Chunk(vector.Records[T](batch), recordsPerCheck) {
		err := e.fn.Call(records, e.emit)
		if err = cmp.Or(e.err, err, e.ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (e *each[T, U]) Flush(reason flow.FlushReason) error {
	if reason == flow.End {
		return cmp.Or(e.fn.ready(e.ctx), e.flush())
	}
	return e.flush()
}

func (e *each[T, U]) Close() error {
	defer e.cancel()
	return e.fn.close()
}

// NewToColumns returns the operator that turns records into columns.
func NewToColumns[T any](codec flow.Codec[T]) flow.Operator { return &toColumns[T]{codec: codec} }

type toColumns[T any] struct {
	flow.Stateless
	codec  flow.Codec[T]
	encode func([]T) (*vector.Batch, error)
	out    flow.Output
}

func (c *toColumns[T]) Open(ctx *flow.Context, out flow.Output) error {
	c.encode, c.out = c.codec.NewEncoder(ctx.Memory), out
	return nil
}

func (c *toColumns[T]) Push(batch *vector.Batch) error {
	columns, err := c.encode(vector.Records[T](batch))
	if err != nil {
		return err
	}
	return c.out.Push(columns)
}

// NewFromColumns returns the operator that turns columns into records.
func NewFromColumns[T any](codec flow.Codec[T]) flow.Operator {
	return &fromColumns[T]{emitter: emitter[T]{codec: codec}, decode: codec.NewDecoder()}
}

type fromColumns[T any] struct {
	flow.Stateless
	emitter[T]
	decode func([]T, *vector.Batch) ([]T, error)
	part   vector.Batch
}

// Push decodes a part at a time: rows that share one long string each get a copy.
func (c *fromColumns[T]) Push(batch *vector.Batch) (err error) {
	c.part = *batch
	for rows := batch.Selected(); len(rows) > 0 && err == nil; {
		count, size := batch.Fit(rows, c.ctx.BatchBytes)
		if count < batch.Rows() {
			c.part.Sel = rows[:count]
		}
		c.bytes = size
		c.charge(size)
		if err = c.ctx.Budget.Check(); err != nil {
			break
		}
		if c.records, err = c.decode(c.records, &c.part); err == nil {
			rows, err = rows[count:], c.flush()
		}
	}
	return err
}

func (c *fromColumns[T]) Close() error {
	c.cancel()
	return nil
}

// ReadAll returns the rest of a cursor as records, which are charged to the context's account.
func ReadAll[T any](ctx *flow.Context, codec flow.Codec[T], cursor flow.Cursor) (records []T, err error) {
	decode, reserved, bytes := codec.NewDecoder(), ctx.Memory.Reserve(), 0
	err = flow.Drain(cursor, flow.OutputFunc(func(batch *vector.Batch) (err error) {
		start := len(records)
		if records, err = decode(records, batch); err != nil {
			return err
		}
		_, size := codec.Fit(records[start:], math.MaxInt)
		bytes += size
		reserved.Resize(int64(bytes))
		return ctx.Budget.Check()
	}))
	return records, err
}
