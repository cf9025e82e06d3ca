package streamjoin

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math/bits"

	"github.com/zeebo/xxh3"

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
	heads         state.Table
	edited, moved []byte
	touched       [1]int32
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

// pageNumbers yields a key's pages, oldest first.
func (b *bag) pageNumbers(id int32) iter.Seq[int64] {
	words := b.words(id)
	skipped, last := int64(words[wordSkipped]), int64(words[wordLast])
	return func(yield func(int64) bool) {
		for page := skipped + 1; page <= last; page++ {
			if !yield(page) {
				return
			}
		}
		yield(0)
	}
}

// each visits a key's records, which hold until visit returns. It must not use the bag.
func (b *bag) each(owner streamop.Owner, visit func(r *record) error) error {
	var r record
	for number := range b.pageNumbers(owner.ID) {
		page, err := b.Read(owner, number)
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

// add stores one copy of a record for a key from Upsert.
func (b *bag) add(owner streamop.Owner, r record) error {
	if b.hashed() {
		return b.adjust(owner, r, 1)
	}
	b.edited = b.append(b.edited[:0], &r)
	words := b.words(owner.ID)
	if words[wordBytes] += uint64(len(b.edited)); words[wordBytes] > appendedPageBytes {
		if head := b.heads.Bytes(owner.ID); len(head) > 0 && len(head)+len(b.edited) > appendedPageBytes {
			words[wordLast]++
			if err := b.Write(owner, int64(words[wordLast]), head); err != nil {
				return err
			}
			b.heads.SetBytes(owner.ID, b.edited)
			return nil
		}
	}
	b.heads.AppendBytes(owner.ID, b.edited)
	return nil
}

// change adds or retracts a record. A key that has no bytes left is the caller's to delete.
func (b *bag) change(owner streamop.Owner, r record, kind vector.RowKind) error {
	if streamop.Retracts(kind) {
		return b.adjust(owner, r, -1)
	}
	return b.add(owner, r)
}

// pageOf returns the page of a payload, when the pages are 0 to last.
func pageOf(payload []byte, last uint64) int64 {
	if last == 0 {
		return 0
	}
	mask := uint64(1)<<bits.Len64(last) - 1
	page := xxh3.Hash(payload) & mask
	if page > last {
		page &= mask >> 1
	}
	return int64(page)
}

// buddy returns the page from which one was split.
func buddy(page uint64) int64 { return int64(page &^ (1 << (bits.Len64(page) - 1))) }

// adjust changes the copies of a record by one. The retraction of an absent row, which has expired, is ignored.
func (b *bag) adjust(owner streamop.Owner, r record, by int64) error {
	words := b.words(owner.ID)
	number := pageOf(r.payload, words[wordLast])
	page, err := b.Read(owner, number)
	if err != nil {
		return err
	}
	var stored record
	b.edited, r.copies = append(b.edited[:0], page...), by
	for rest := page; len(rest) > 0; {
		start := len(page) - len(rest)
		if rest = b.read(&stored, rest); bytes.Equal(stored.payload, r.payload) {
			if r.copies += stored.copies; by < 0 {
				r.matches, r.time = stored.matches, stored.time
			}
			b.edited = append(b.edited[:start], rest...)
			break
		}
	}
	if r.copies > 0 {
		b.edited = b.append(b.edited, &r)
	}
	words[wordBytes] += uint64(len(b.edited) - len(page))
	if err := b.Write(owner, number, b.edited); err != nil {
		return err
	}
	if words[wordBytes] > (words[wordLast]+1)*hashedPageBytes {
		return b.split(owner, words)
	}
	return b.shrink(owner, words)
}

func (b *bag) split(owner streamop.Owner, words []uint64) error {
	words[wordLast]++
	last := words[wordLast]
	page, err := b.Read(owner, buddy(last))
	if err != nil {
		return err
	}
	var r record
	for b.edited, b.moved = b.edited[:0], b.moved[:0]; len(page) > 0; {
		if page = b.read(&r, page); pageOf(r.payload, last) == int64(last) {
			b.moved = b.append(b.moved, &r)
		} else {
			b.edited = b.append(b.edited, &r)
		}
	}
	return errors.Join(b.Write(owner, buddy(last), b.edited), b.Write(owner, int64(last), b.moved))
}

// shrink undoes splits while the pages are less than a quarter full.
func (b *bag) shrink(owner streamop.Owner, words []uint64) error {
	for ; words[wordBytes] < words[wordLast]*hashedPageBytes/4; words[wordLast]-- {
		last := words[wordLast]
		page, err := b.Read(owner, int64(last))
		if err != nil {
			return err
		}
		if len(page) == 0 {
			continue
		}
		b.moved = append(b.moved[:0], page...)
		table, id, err := b.Locate(owner, buddy(last), true)
		if err != nil {
			return err
		}
		table.AppendBytes(id, b.moved)
		if err := b.Write(owner, int64(last), nil); err != nil {
			return err
		}
	}
	return nil
}

// rewrite is each, for a visit that may change a record's fields, and reports whether it stays.
func (b *bag) rewrite(owner streamop.Owner, visit func(r *record) (stays bool, err error)) error {
	words := b.words(owner.ID)
	var r record
	for number := range b.pageNumbers(owner.ID) {
		page, err := b.Read(owner, number)
		b.edited = b.edited[:0]
		for rest, stays := page, false; err == nil && len(rest) > 0; {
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
		if !b.hashed() && len(b.edited) == 0 && number == int64(words[wordSkipped])+1 {
			words[wordSkipped]++
		}
		if err := b.Write(owner, number, b.edited); err != nil {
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
