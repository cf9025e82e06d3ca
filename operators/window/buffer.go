package window

import (
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// Buffering says how a function keeps whole rows.
type Buffering struct {
	// Fields names the input's first columns, which are kept.
	Fields vector.Schema
	// NewEvictor, unless nil, is called for each subtask. With After it runs after the function, and otherwise before.
	NewEvictor func() Evictor
	After      bool
}

// Evictor returns whether to drop a row of a pane, given its position and time.
type Evictor func(b *Buffer, p *Pane) (drops func(i int, time int64) bool, err error)

// Buffer keeps rows in panes, each led by its time.
type Buffer struct {
	Buffering
	evictor Evictor
	encoder *rowcodec.Encoder
	decoder *rowcodec.Decoder
	time    *rowcodec.Go[int64]

	columns []*vector.Vector
	times   vector.Vector
	encoded [][]byte
	split   [][]byte
	copied  []byte
	decoded *vector.BatchBuilder
	piece   vector.Batch
}

func (b *Buffer) openBuffer(ctx *flow.Context) (rows vector.Schema, err error) {
	rows = slices.Concat(vector.Schema{{Name: "#time", Type: vector.Int64.Type()}}, b.Fields)
	b.encoder, b.decoder, b.decoded = rowcodec.NewEncoder(ctx.Memory, rows), rowcodec.NewDecoder(rows), vector.NewBatchBuilder(ctx.Memory, rows)
	if b.NewEvictor != nil {
		b.evictor = b.NewEvictor()
	}
	b.time, err = rowcodec.NewGo[int64]()
	return rows, err
}

var noTime = make([]byte, 8)

func (b *Buffer) begin(batch *vector.Batch) error {
	b.times = vector.Vector{Type: vector.Int64.Type(), Len: batch.Len, Data: vector.Cast[byte](batch.Times)}
	if batch.Times == nil {
		b.times.Encoding, b.times.Data = vector.Constant, noTime
	}
	b.columns = append(append(b.columns[:0], &b.times), batch.Columns[:len(b.Fields)]...)
	b.encoded = b.encoder.Encode(b.columns, batch.Sel, batch.Len)
	return nil
}

func (b *Buffer) add(p *Pane, i int) error { return p.lists.Append(p.id, b.encoded[i]) }
func (b *Buffer) purge(p *Pane) error      { return p.lists.Replace(p.id, nil) }

func (b *Buffer) merge(into, from *Pane) error {
	for i := range from.lists.Pieces(from.id) {
		piece, err := from.lists.Piece(from.id, i)
		if err != nil {
			return err
		}
		b.copied = append(b.copied[:0], piece...)
		b.split, err = b.decoder.Split(b.split[:0], b.copied)
		for j := 0; j < len(b.split) && err == nil; j++ {
			err = into.lists.Append(into.id, b.split[j])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Read visits a pane's rows in order, as flat columns with Times. A batch is lent until the buffer is next read.
func (b *Buffer) Read(p *Pane, visit func(rows *vector.Batch) error) error {
	for i := range p.lists.Pieces(p.id) {
		piece, err := p.lists.Piece(p.id, i)
		if err == nil {
			b.split, err = b.decoder.Split(b.split[:0], piece)
		}
		if b.decoded.Reset(); err == nil && len(b.split) > 0 {
			if err = b.decoder.Decode(b.decoded.Columns, b.split); err == nil {
				all := b.decoded.Batch().Columns
				b.piece = vector.Batch{Columns: all[1:], Len: len(b.split), Times: vector.Values[int64](all[0])}
				err = visit(&b.piece)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// evicting calls compute for a pane that has rows, and the evictor before or after it.
func (b *Buffer) evicting(p *Pane, compute func(*Pane) error) error {
	if err := b.evict(p, false); err != nil || p.lists.Len(p.id) == 0 {
		return err
	}
	if err := compute(p); err != nil {
		return err
	}
	return b.evict(p, true)
}

func (b *Buffer) evict(p *Pane, after bool) error {
	if b.evictor == nil || b.After != after || p.lists.Len(p.id) == 0 {
		return nil
	}
	drops, err := b.evictor(b, p)
	if err != nil {
		return err
	}
	i, time := -1, int64(0)
	if editErr := p.lists.Edit(p.id, func(row []byte) ([]byte, bool) {
		i++
		if _, err = b.time.Decode(&time, row); err == nil && drops(i, time) {
			return nil, false
		}
		return row, err != nil
	}); editErr != nil {
		return editErr
	}
	return err
}

// KeepLast returns the evictor that keeps the n rows that came last.
func KeepLast(n int) Evictor {
	return func(_ *Buffer, p *Pane) (func(int, int64) bool, error) {
		excess := p.lists.Len(p.id) - n
		return func(i int, _ int64) bool { return i < excess }, nil
	}
}

// KeepRecent returns the evictor that keeps the rows less than span before the latest.
func KeepRecent(span int64) Evictor {
	return func(b *Buffer, p *Pane) (func(int, int64) bool, error) {
		latest := int64(flow.MinTime)
		err := b.Read(p, func(rows *vector.Batch) error {
			latest = max(latest, slices.Max(rows.Times))
			return nil
		})
		return func(_ int, time int64) bool { return time <= latest-span }, err
	}
}
