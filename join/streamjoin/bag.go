package streamjoin

import (
	"bytes"
	"fmt"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// bag stores one side's rows by key, as records on pages, so that no change costs more than a page.
//
// Inserts are appended to page 0, which moves to the next number when it is full. Rows that can be
// retracted are instead spread over the pages by linear hashing of their bytes, and equal ones share a record.
type bag struct {
	*streamop.Pages
	format
	heads                 state.Table
	staged, edited, moved []byte
	touched               [1]int32
}

// The words of a key. Its pages are 0, and those above wordSkipped up to wordLast.
const (
	wordBytes = iota
	wordLast
	wordSkipped
	bagWords
)

const (
	appendedPageBytes = 16 << 10
	hashedPageBytes   = 1 << 10 // on average
)

// openBag opens a bag whose keys have further words, from bagWords on, that are the caller's.
func openBag(ctx *flow.Context, name string, key vector.Schema, partition int, payload vector.Schema, f format, further ...string) (*bag, error) {
	table := state.Spec{
		Name: name, Key: key, Partition: partition, Words: bagWords + len(further),
		Layout: fmt.Sprintf("v1 bytes last skipped %v records%s %s", further, f, streamop.Types(payload)),
	}
	heads, err := ctx.State.Table(table)
	if err != nil {
		return nil, err
	}
	pages, err := streamop.NewPages(ctx.State, heads, table)
	return &bag{Pages: pages, format: f, heads: heads}, err
}

var sideNames = [2]string{"left", "right"}

func (sh *shape) openBag(ctx *flow.Context, side int, f format) (*bag, error) {
	return openBag(ctx, sideNames[side], sh.key, len(sh.key), sh.payload(side), f)
}

func (b *bag) words(id int32) []uint64 {
	words, stride := b.heads.Words()
	return words[int(id)*stride:]
}

// cursor is at one of a key's pages, which it visits oldest first.
type cursor struct{ next, last, page int64 }

func (b *bag) cursor(id int32) cursor {
	words := b.words(id)
	return cursor{next: int64(words[wordSkipped]) + 1, last: int64(words[wordLast])}
}

// advance moves to the next page, and reports whether there is one.
func (c *cursor) advance() bool {
	if c.page, c.next = c.next, c.next+1; c.page > c.last {
		c.page = 0
	}
	return c.next <= c.last+2
}

// each visits a key's records, which hold until visit returns. It must not use the bag.
func (b *bag) each(owner streamop.Owner, visit func(r *record) error) error {
	var r record
	for at := b.cursor(owner.ID); at.advance(); {
		page, err := b.Read(owner, at.page)
		for err == nil && len(page) > 0 {
			page = b.read(&r, page)
			err = visit(&r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stage and then commit add an insert, or several, to a key from Upsert. Appending them at once spares regrowing its bytes.
func (b *bag) stage(owner streamop.Owner, r *record) error {
	if b.staged = b.append(b.staged, r); len(b.staged) >= appendedPageBytes {
		return b.commit(owner)
	}
	return nil
}

func (b *bag) commit(owner streamop.Owner) error {
	words, records := b.words(owner.ID), b.staged
	b.staged = b.staged[:0]
	words[wordBytes] += uint64(len(records))
	head := b.heads.Bytes(owner.ID)
	if len(head)+len(records) < appendedPageBytes {
		b.heads.AppendBytes(owner.ID, records)
		return nil
	}
	words[wordLast]++
	b.edited = append(append(b.edited[:0], head...), records...)
	b.heads.SetBytes(owner.ID, nil)
	return b.Write(owner, int64(words[wordLast]), b.edited)
}

// change adds or retracts a record of a key from Upsert. A key that has no bytes left is the caller's to delete.
func (b *bag) change(owner streamop.Owner, r record, kind vector.RowKind) error {
	switch {
	case !b.hashed():
		b.staged = b.append(b.staged, &r)
		return b.commit(owner)
	case streamop.Retracts(kind):
		return b.adjust(owner, r, -1)
	}
	return b.adjust(owner, r, 1)
}

// rewrite is each, for a visit that may change a record's fields, and reports whether it stays.
func (b *bag) rewrite(owner streamop.Owner, visit func(r *record) (stays bool, err error)) error {
	words := b.words(owner.ID)
	var r record
	for at := b.cursor(owner.ID); at.advance(); {
		page, err := b.Read(owner, at.page)
		b.edited = b.edited[:0]
		for rest := page; err == nil && len(rest) > 0; {
			var stays bool
			rest = b.read(&r, rest)
			if stays, err = visit(&r); stays {
				b.edited = b.append(b.edited, &r)
			}
		}
		if err != nil {
			return err
		}
		if bytes.Equal(page, b.edited) {
			continue
		}
		b.touched[0] = owner.ID
		b.heads.Touch(b.touched[:])
		words[wordBytes] -= uint64(len(page) - len(b.edited))
		if !b.hashed() && len(b.edited) == 0 && at.page == int64(words[wordSkipped])+1 {
			words[wordSkipped]++
		}
		if err := b.Write(owner, at.page, b.edited); err != nil {
			return err
		}
	}
	if b.hashed() {
		return b.shrink(owner, words)
	}
	return nil
}

// scan visits all keys of the namespace, some at a time.
func (b *bag) scan(ctx *flow.Context, visit func(keys []*vector.Vector, ids []int32) error) error {
	return b.heads.Scan(b.Namespace, ctx.BatchRows, func(ids []int32) error { return visit(b.heads.Keys(ids), ids) })
}

// expire removes the records whose time is not after a limit, and calls emptied for each key that then has none.
func (b *bag) expire(ctx *flow.Context, limit int64, emptied func(id int32)) error {
	return b.scan(ctx, func(keys []*vector.Vector, ids []int32) error {
		for i, id := range ids {
			owner := streamop.Owner{Keys: keys, Row: int32(i), ID: id}
			if err := b.rewrite(owner, func(r *record) (bool, error) { return r.time > limit, nil }); err != nil {
				return err
			}
			if b.words(id)[wordBytes] == 0 {
				emptied(id)
			}
		}
		return ctx.Err()
	})
}
