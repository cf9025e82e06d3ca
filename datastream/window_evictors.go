package datastream

import (
	"cmp"
	"reflect"
	"time"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/window"
	"github.com/millrace/millrace/vector"
)

// Evictor removes records from a window for good, each time that it fires, before its function is called.
type Evictor struct {
	new         func() window.Evictor
	after       bool
	byEventTime bool
	records     reflect.Type // that it reads, if any
	err         error
}

// CountEvictor keeps the n records that arrived last.
func CountEvictor(n int) Evictor {
	return Evictor{new: func() window.Evictor { return window.KeepLast(n) }, err: checkRecords(n)}
}

// TimeEvictor keeps the records whose timestamps are less than d before the window's latest.
func TimeEvictor(d time.Duration) Evictor {
	return Evictor{new: func() window.Evictor { return window.KeepRecent(d.Milliseconds()) }, byEventTime: true, err: checkLength("evictor's time", d, 1)}
}

// CustomEvictor removes the records for which f sets evict, which is as long as they are.
// All of a window's records are in memory during the call, and the slices are lent until it returns.
func CustomEvictor[T any](f func(window Window, records []T, evict []bool)) Evictor {
	t, err := typed.LayoutOf(rowtype.For[T]())
	return Evictor{records: reflect.TypeFor[T](), err: cmp.Or(err, typed.RequireFunctions(f != nil)), new: func() window.Evictor {
		in := readerOf[T](t)
		return func(b *window.Buffer, p *window.Pane) (func(int, int64) bool, error) {
			var records []T
			if err := b.Read(p, func(rows *vector.Batch) (err error) {
				records, err = in.Append(records, rows)
				return err
			}); err != nil {
				return nil, err
			}
			evict := make([]bool, len(records))
			f(windowOf(p.Span), records, evict)
			return func(i int, _ int64) bool { return evict[i] }, nil
		}
	}}
}

// After evicts after the window's function is called, and not before.
func (e Evictor) After() Evictor {
	e.after = true
	return e
}

func (e Evictor) buffering(fields vector.Schema) window.Buffering {
	return window.Buffering{Fields: fields, NewEvictor: e.new, After: e.after}
}
