package text

import (
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	// windowPage is the usual size of the window, small enough to stay in cache.
	windowPage = 32 << 10
	// windowFill leaves room in the page for the end of the last word and the padding.
	windowFill = windowPage - 256
	// maxPieces caps the rows in one window.
	maxPieces = 4096
	// shortRow is the length up to which a row is never cut.
	shortRow = 128
	// padding ends the window, so that the last words take the SIMD path too.
	padding   = "                "
	separator = ' '
)

// Tokenizer splits the rows of a string vector into words. A word is a maximal
// run of Unicode letters, digits and '_'; bytes that are not UTF-8 separate
// words. Its memory does not grow with a row's length, only with a word's, and
// is freed when the account closes.
type Tokenizer struct {
	account *memory.Account
	lower   bool

	input  *vector.Vector
	sel    []int32
	count  int // rows to read
	next   int // the first of them not wholly copied
	copied int // bytes of that row in earlier windows

	// The window holds pieces, each a row or part of one followed by a separator.
	window    []byte
	pieceRows []int32
	pieceEnds []int32 // offsets just past the separators
	inWord    []uint64
	nonASCII  []uint64
	spare     []byte // the next window, when lower-casing moves bytes

	bounds   []int32 // start and end of each word in the window
	from, to int     // the part of bounds that Next last returned
	views    []simd.View
	rows     []int32
	out      vector.Vector
}

// NewTokenizer returns a tokenizer with no input. With lower set, each rune of
// a word is mapped by unicode.ToLower.
func NewTokenizer(account *memory.Account, lower bool) *Tokenizer {
	return &Tokenizer{
		account: account,
		lower:   lower,
		out:     vector.Vector{Type: vector.String.Type(), Buffers: make([][]byte, 1)},
	}
}

// Reset starts on the rows of v that sel lists, or on all of them if sel is
// nil. NULL rows give no words. Both are borrowed until the last call of Next.
func (t *Tokenizer) Reset(v *vector.Vector, sel []int32) {
	t.input, t.sel, t.count = v, sel, len(sel)
	if sel == nil {
		t.count = v.Len
	}
	t.next, t.copied = 0, 0
	t.bounds, t.from, t.to = t.bounds[:0], 0, 0
}

// Next returns the next words in order, at least one and otherwise at most
// maxWords, or nil at the end. The vector is flat, has no NULLs and is lent
// until the next call of Next or Reset.
func (t *Tokenizer) Next(maxWords int) *vector.Vector {
	t.from = t.to
	for t.from == len(t.bounds) {
		t.dropHugeScratch()
		if t.next == t.count {
			return nil
		}
		t.fillWindow()
		t.findWords()
		t.from, t.to = 0, 0
	}
	n := min(max(maxWords, 1), (len(t.bounds)-t.from)/2)
	t.to = t.from + 2*n
	t.views = resize(t.account, t.views, n)
	simd.MakeViews(t.views, t.window, 0, t.bounds[t.from:t.to])
	t.out.Len, t.out.Data, t.out.Buffers[0] = n, vector.Cast[byte](t.views), t.window
	return &t.out
}

// Rows returns the physical input row of each word that Next last returned.
// It is lent as the words are.
func (t *Tokenizer) Rows() []int32 {
	if t.from >= t.to {
		return nil
	}
	bounds, ends := t.bounds[t.from:t.to], t.pieceEnds
	rows := resize(t.account, t.rows, len(bounds)/2)
	piece, _ := slices.BinarySearch(ends, bounds[0])
	for i := range rows {
		for bounds[2*i] >= ends[piece] {
			piece++
		}
		rows[i] = t.pieceRows[piece]
	}
	t.rows = rows
	return rows
}

// fillWindow copies input until the window is full or the input ends.
func (t *Tokenizer) fillWindow() {
	t.window = resize(t.account, t.window, windowPage)[:0]
	t.pieceRows = resize(t.account, t.pieceRows, maxPieces)[:0]
	t.pieceEnds = resize(t.account, t.pieceEnds, maxPieces)[:0]
	v := t.input
	for t.next < t.count && len(t.window) < windowFill && len(t.pieceEnds) < maxPieces {
		if v.Encoding == vector.Flat && t.copyShortRows() {
			continue
		}
		if row := t.row(t.next); v.IsNull(row) {
			t.next++
		} else {
			t.copyPiece(row)
		}
	}
	t.window = append(t.window, padding...)
}

func (t *Tokenizer) row(i int) int {
	if t.sel == nil {
		return i
	}
	return int(t.sel[i])
}

// copyShortRows copies a run of short rows of a flat vector, and reports
// whether there was one. It moves a fixed size and calls nothing, so that no
// branch depends on a row's exact length.
func (t *Tokenizer) copyShortRows() bool {
	v := t.input
	views := vector.Values[vector.View](v)
	window := (*[windowPage]byte)(t.window[:windowPage])
	rows, ends := (*[maxPieces]int32)(t.pieceRows[:maxPieces]), (*[maxPieces]int32)(t.pieceEnds[:maxPieces])
	used, pieces, next := uint(len(t.window)), uint(len(t.pieceEnds)), t.next
	for ; next < t.count && used < windowFill && pieces < maxPieces; next++ {
		row := t.row(next)
		if v.Valid != nil && !v.Valid.Get(row) {
			continue
		}
		view := &views[row]
		n, to := uint(view.Len()), (*[shortRow / 16][16]byte)(unsafe.Pointer(&window[used]))
		if n <= vector.MaxInline {
			*(*[vector.MaxInline]byte)(to[0][:]) = [vector.MaxInline]byte((*[16]byte)(unsafe.Pointer(view))[4:])
		} else {
			buffer, offset := v.Buffers[uint32(view[1])], int(view[1]>>32)
			if n > shortRow || offset+shortRow > len(buffer) {
				break
			}
			from := (*[shortRow / 16][16]byte)(unsafe.Pointer(&buffer[offset]))
			to[0] = from[0]
			to[1] = from[1]
			to[2] = from[2]
			to[3] = from[3]
			to[4] = from[4]
			to[5] = from[5]
			to[6] = from[6]
			to[7] = from[7]
		}
		window[used+n] = separator
		used += n + 1
		rows[pieces], ends[pieces] = int32(row), int32(used)
		pieces++
	}
	advanced := next > t.next
	t.next, t.window, t.pieceRows, t.pieceEnds = next, t.window[:used], t.pieceRows[:pieces], t.pieceEnds[:pieces]
	return advanced
}

// copyPiece copies the rest of a row, or as much as fills the window.
func (t *Tokenizer) copyPiece(row int) {
	piece, used := t.input.Bytes(row)[t.copied:], len(t.window)
	n := len(piece)
	if n > shortRow && used+n > windowFill {
		n = boundaryFrom(piece, windowFill-used)
		t.window = t.account.Grow(t.window, used+n+1+len(padding))[:used]
	}
	if t.copied += n; n == len(piece) {
		t.next, t.copied = t.next+1, 0
	}
	t.window = append(append(t.window, piece[:n]...), separator)
	t.pieceRows, t.pieceEnds = append(t.pieceRows, int32(row)), append(t.pieceEnds, int32(len(t.window)))
}

// findWords lower-cases the window if asked, and sets bounds.
func (t *Tokenizer) findWords() {
	if !t.markWords(t.lower) {
		t.lowerByCopying()
		t.markWords(false)
	}
	simd.Edges(t.inWord)
	// A window outgrows its page only within its last word, so a page's worth
	// of edges is always enough.
	t.bounds = resize(t.account, t.bounds, windowPage)
	t.bounds = t.bounds[:simd.Positions(t.bounds, t.inWord)]
}

// markWords sets inWord. It fails if lower-casing cannot be done in place.
func (t *Tokenizer) markWords(lower bool) bool {
	window := t.window
	var ascii bool
	if lower {
		ascii = simd.LowerASCII(window, window)
	} else {
		ascii = simd.IsASCII(window)
	}
	t.inWord = resize(t.account, t.inWord, (len(window)+63)/64)
	simd.ClassifyWords(t.inWord, window)
	if ascii {
		return true
	}
	t.nonASCII = resize(t.account, t.nonASCII, len(t.inWord))
	simd.ClassifyNonASCII(t.nonASCII, window)
	return mendRunes(window, t.inWord, t.nonASCII, lower)
}

// lowerByCopying lower-cases the window into the spare one and swaps the two.
func (t *Tokenizer) lowerByCopying() {
	// At worst a rune of two bytes becomes one of three.
	lowered := resize(t.account, t.spare, len(t.window)+len(t.window)/2)[:0]
	var start int32
	for i, end := range t.pieceEnds {
		lowered = AppendLower(lowered, t.window[start:end])
		start, t.pieceEnds[i] = end, int32(len(lowered))
	}
	t.window, t.spare = append(lowered, padding...), t.window
}

// dropHugeScratch gives back the memory that a huge word took.
func (t *Tokenizer) dropHugeScratch() {
	if max(cap(t.window), cap(t.spare)) <= 4*windowPage {
		return
	}
	t.account.Free(t.window)
	t.account.Free(t.spare)
	t.account.Free(page(t.inWord))
	t.account.Free(page(t.nonASCII))
	t.window, t.spare, t.inWord, t.nonASCII = nil, nil, nil, nil
	t.out.Buffers[0] = nil
}

// resize returns n arbitrary elements, in the page of old if they fit.
func resize[T vector.Element](account *memory.Account, old []T, n int) []T {
	if n <= cap(old) {
		return old[:n]
	}
	account.Free(page(old))
	bytes := account.Alloc(n * int(unsafe.Sizeof(*new(T))))
	return vector.Cast[T](bytes[:cap(bytes)])[:n]
}

func page[T vector.Element](s []T) []byte { return vector.Cast[byte](s[:cap(s)]) }
