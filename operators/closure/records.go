package closure

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/vector"
)

// NewEach returns an operator that hands each batch of records to a function,
// with a function to emit results: a map, flat map or filter. Results have the event time of their record.
//
//go:noinline
func NewEach[T, U any](out flow.Codec[U], open flow.Opener[Each[T, U]]) flow.Operator {
	e := &each{}
	f, emit := opening(&e.fn, open), emitTo(&e.outlet, out)
	e.call = func(batch *vector.Batch, from, end int) error {
		records, times := vector.Records[T](batch), batch.Times
		if times == nil {
			return (*f)(records[from:end], emit)
		}
		for to := from + 1; from < end; from, to = to, to+1 { // once for each run of records with one time
			for to < end && times[to] == times[from] {
				to++
			}
			e.SetTime(times[from])
			if err := (*f)(records[from:to], emit); err != nil {
				return err
			}
		}
		return nil
	}
	return e
}

type each struct {
	flow.Stateless
	outlet
	fn   function
	call func(batch *vector.Batch, from, end int) error
}

func (e *each) Push(batch *vector.Batch) error {
	if err := e.fn.ready(e.ctx); err != nil {
		return err
	}
	// A slow function must not make a job that is stopping wait for a whole batch.
	const recordsPerCheck = 32
	e.timed = batch.Times != nil
	for from := 0; from < batch.Len; from += recordsPerCheck {
		err := e.call(batch, from, min(from+recordsPerCheck, batch.Len))
		if err = cmp.Or(e.err, err, e.ctx.Err()); err != nil {
			return err
		}
	}
	if e.ctx.Stream != nil { // a watermark further down the chain must know which split each row is from
		return e.Send()
	}
	return nil
}

func (e *each) Flush(reason flow.FlushReason) error {
	if reason == flow.End {
		return cmp.Or(e.fn.ready(e.ctx), e.Send())
	}
	return e.Send()
}

func (e *each) Close() error {
	defer e.cancel()
	return e.fn.close()
}

// NewToColumns returns the operator that turns records into columns.
func NewToColumns(of *rowtype.Go, converter rowtype.Converter) flow.Operator {
	return &toColumns{of: of, converter: converter}
}

type toColumns struct {
	flow.Stateless
	of        *rowtype.Go
	converter rowtype.Converter
	encode    func(unsafe.Pointer, int) (*vector.Batch, error)
	out       flow.Output
}

func (c *toColumns) Open(ctx *flow.Context, out flow.Output) error {
	c.encode, c.out = c.converter.Encoder(ctx.Memory), out
	return nil
}

func (c *toColumns) Push(batch *vector.Batch) error {
	columns, err := c.encode(c.of.First(batch), batch.Len)
	if err != nil {
		return err
	}
	columns.Times = batch.Times
	return c.out.Push(columns)
}

// NewFromColumns returns the operator that turns columns into records.
func NewFromColumns(of *rowtype.Go, converter rowtype.Converter) flow.Operator {
	records := of.NewSlice()
	return &fromColumns{outlet: outlet{records: records}, decode: records.Decoder(converter)}
}

type fromColumns struct {
	flow.Stateless
	outlet
	decode func(*vector.Batch) error
	part   vector.Batch
}

// Push decodes a part at a time: rows that share one long string each get a copy.
func (c *fromColumns) Push(batch *vector.Batch) (err error) {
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
		if err = c.decode(&c.part); err == nil {
			rows, err = rows[count:], c.Send()
		}
	}
	return err
}

func (c *fromColumns) Close() error {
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
