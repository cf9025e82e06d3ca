package streamjoin

import (
	"bytes"
	"errors"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/millrace/millrace/internal/streamop"
)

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
