package closure

import (
	"cmp"
	"math"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// NewEach returns an operator that hands each batch of records to a function,
// with a function to emit results: a map, flat map or filter. Results have the event time of their record.
func NewEach[T, U any](out flow.Codec[U], open flow.Opener[Each[T, U]]) flow.Operator {
	e := &each[T, U]{}
	e.codec, e.fn.open = out, open
	return e
}

type each[T, U any] struct {
	flow.Stateless
	emitting[U]
	fn function[Each[T, U]]
}

func (e *each[T, U]) Push(batch *vector.Batch) error {
	if err := e.fn.ready(e.ctx); err != nil {
		return err
	}
	// A slow function must not make a job that is stopping wait for a whole batch.
	const recordsPerCheck = 32
	all := vector.Records[T](batch)
	e.timed = batch.Times != nil
	for from := 0; from < len(all); from += recordsPerCheck {
		var err error
		if to := min(from+recordsPerCheck, len(all)); !e.timed {
			err = e.fn.Call(all[from:to], e.Emit)
		} else {
			err = e.callTimed(all[from:to], batch.Times[from:to])
		}
		if err = cmp.Or(e.err, err, e.ctx.Err()); err != nil {
			return err
		}
	}
	if e.ctx.Stream != nil { // a watermark further down the chain must know which split each row is from
		return e.Send()
	}
	return nil
}

// callTimed calls the function for each run of records with one time.
func (e *each[T, U]) callTimed(records []T, times []int64) error {
	for from, to := 0, 1; from < len(records); from, to = to, to+1 {
		for to < len(times) && times[to] == times[from] {
			to++
		}
		e.SetTime(times[from])
		if err := e.fn.Call(records[from:to], e.Emit); err != nil {
			return err
		}
	}
	return nil
}

func (e *each[T, U]) Flush(reason flow.FlushReason) error {
	if reason == flow.End {
		return cmp.Or(e.fn.ready(e.ctx), e.Send())
	}
	return e.Send()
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
	columns.Times = batch.Times
	return c.out.Push(columns)
}

// NewFromColumns returns the operator that turns columns into records.
func NewFromColumns[T any](codec flow.Codec[T]) flow.Operator {
	c := &fromColumns[T]{decode: codec.NewDecoder()}
	c.codec = codec
	return c
}

type fromColumns[T any] struct {
	flow.Stateless
	emitting[T]
	decode func([]T, *vector.Batch) ([]T, error)
	part   vector.Batch
}

// Push decodes a part at a time: rows that share one long string each get a copy.
func (c *fromColumns[T]) Push(batch *vector.Batch) (err error) {
	c.part, c.timed = *batch, batch.Times != nil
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
		for i := 0; c.timed && i < count; i++ {
			c.times = append(c.times, batch.Times[rows[i]])
		}
		if c.records, err = c.decode(c.records, &c.part); err == nil {
			rows, err = rows[count:], c.Send()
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
