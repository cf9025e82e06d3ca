package sort

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/millrace/millrace/vector"
)

const (
	// A word holds up to textBytes bytes of a text and then, in lengthBits, how
	// many it had left, so that a text sorts before its extensions with zeros.
	textBytes  = 7
	lengthBits = 4
)

// plan reads the keys of a known set of rows as a series of words.
type plan struct {
	pieces []piece
	exact  bool // the first word is the whole key
}

// piece is a part, less what all rows share.
type piece struct {
	part
	// A number or flag is the top bits of (rank^flip - base) << shift.
	base        uint64
	shift, bits int
	// A text starts after skip bytes.
	skip, longest int
}

// position is where in the key a word starts. The word holds as many pieces as
// fit, and the top of one more, with which the next word starts again.
type position struct {
	piece  int
	offset int // in a text, after its skip
}

func newPlan(pieces []piece) plan {
	total, anyOpen := 0, false
	for i := range pieces {
		size, open := pieces[i].size(0)
		total, anyOpen = total+size, anyOpen || open
	}
	return plan{pieces, total <= 64 && !anyOpen}
}

// size returns the piece's bits in a word, and whether some texts go on after those.
func (p *piece) size(offset int) (size int, open bool) {
	if p.class != text {
		return p.bits, false
	}
	left := p.longest - p.skip - offset
	return 8*min(left, textBytes) + lengthBits, left > textBytes
}

// next returns the position of the word that orders rows which tie with r on
// the word at the given one, or false if their keys are equal.
func (p *plan) next(at position, r row) (position, bool) {
	for free := 64; at.piece < len(p.pieces); at = (position{piece: at.piece + 1}) {
		piece := &p.pieces[at.piece]
		size, open := piece.size(at.offset)
		if size > free {
			return at, true
		}
		if free -= size; open {
			if at.offset += textBytes; field[vector.View](r, piece.offset).Len() > piece.skip+at.offset {
				return at, true
			}
			free = 0
		}
	}
	return at, false
}

// fill sets the key of each entry to the word at a position.
func (p *plan) fill(t *table, entries []entry, at position) {
	var addresses [chunkRows]row
	var words [chunkRows]uint64
	for ; len(entries) > 0; entries = entries[min(len(entries), chunkRows):] {
		chunk := entries[:min(len(entries), chunkRows)]
		for i := range chunk {
			addresses[i], chunk[i].key = t.row(chunk[i]), 0
		}
		if at != (position{}) { // first words are read in row order
			t.prefetch(addresses[:len(chunk)])
		}
		for i, offset, used := at.piece, at.offset, 0; i < len(p.pieces) && used < 64; i, offset = i+1, 0 {
			piece := &p.pieces[i]
			size, open := piece.size(offset)
			flip, base, shift := piece.flip, piece.base, piece.shift
			if piece.class == text {
				piece.texts(words[:], addresses[:len(chunk)], t.pages, offset)
				flip <<= 64 - size
			} else {
				piece.ranks(words[:], addresses[:len(chunk)])
			}
			for j, word := range words[:len(chunk)] {
				chunk[j].key |= (word ^ flip - base) << (shift & 63) >> (used & 63)
			}
			if used += size; open {
				break
			}
		}
	}
}

// texts sets each word to the ascending form of the rows' texts from an offset.
func (p *piece) texts(words []uint64, of []row, pages [][]byte, offset int) {
	size, _ := p.size(offset)
	offset += p.skip
	shift := uint(8 * offset)
	for i, r := range of {
		view := field[vector.View](r, p.offset)
		left := min(max(view.Len()-offset, 0), 8)
		var word uint64
		if view.Len() > vector.MaxInline {
			// Read the 8 bytes that end with the last one wanted, or else the first 8.
			start := max(offset+left-8, 0)
			at := int(view[1]>>32) + min(start, view.Len()-8)
			word = binary.BigEndian.Uint64(pages[uint32(view[1])][at:at+8]) << uint(8*(offset-start))
		} else {
			low, high := view[0]>>32|view[1]<<32, view[1]>>32
			word = bits.ReverseBytes64(low>>shift | high<<(64-shift) | high>>(shift-64))
		}
		words[i] = word&^0xFF | uint64(left)<<((64-size)&63)
	}
}

// compare orders two rows by the pieces from the given one on.
func (p *plan) compare(t *table, a, b entry, from int) int {
	pair := [2]row{t.row(a), t.row(b)}
	for i := from; i < len(p.pieces); i++ {
		piece := &p.pieces[i]
		var order int
		if piece.class == text {
			order = bytes.Compare(field[vector.View](pair[0], piece.offset).Bytes(t.pages), field[vector.View](pair[1], piece.offset).Bytes(t.pages))
		} else {
			var ranks [2]uint64
			piece.ranks(ranks[:], pair[:])
			order = cmp.Compare(ranks[0], ranks[1])
		}
		if order != 0 {
			return order * (int(piece.flip) | 1)
		}
	}
	return 0
}
