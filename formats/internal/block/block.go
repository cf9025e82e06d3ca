// Package block holds what binary formats share for reading blocks of a length
// that the file states, and for appending blocks from several writers.
package block

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/memory"
)

// ErrCutOff stands in for an early io.EOF, which a caller could take for the end of the rows.
var ErrCutOff = errors.New("the file is cut off, or a length in it is corrupt")

// Corrupt returns the error for data that breaks its format.
func Corrupt(format string, args ...any) error {
	return fmt.Errorf("the file is corrupt: "+format, args...)
}

// Unexpected turns the end of the input into ErrCutOff.
func Unexpected(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCutOff
	}
	return err
}

// Grow is Account.Grow for a length that the input decides.
func Grow(account *memory.Account, page []byte, n int) ([]byte, error) {
	if n > cap(page) {
		if err := account.Require(n - cap(page)); err != nil {
			return page, err
		}
	}
	return account.Grow(page, n), nil
}

const firstStep = 4 << 10

// ReadUpTo fills page from r, until r ends or limit bytes are read. The page
// grows only as bytes arrive, so a corrupt limit allocates little.
func ReadUpTo(account *memory.Account, page []byte, r io.Reader, limit int) (_ []byte, err error) {
	for page = page[:0]; len(page) < limit; {
		have := len(page)
		if have == cap(page) {
			if page, err = Grow(account, page, min(limit, max(2*have, firstStep))); err != nil {
				return page, err
			}
		}
		n, err := r.Read(page[have:min(cap(page), limit)])
		if page = page[:have+n]; err == io.EOF {
			break
		} else if err != nil {
			return page, Unexpected(err)
		}
	}
	return page, nil
}

// Read is ReadUpTo for exactly n bytes.
func Read(account *memory.Account, page []byte, r io.Reader, n int) ([]byte, error) {
	page, err := ReadUpTo(account, page, r, n)
	if err == nil && len(page) < n {
		err = ErrCutOff
	}
	return page, err
}

var zstdDecoders = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)) // the options are valid
	return decoder
}}

// Unzstd decompresses src into page, which it grows until it is over limit bytes.
func Unzstd(account *memory.Account, page, src []byte, limit int) (_ []byte, err error) {
	const maxRatio, maxBlock = 1 << 15, 128 << 10
	decoder := zstdDecoders.Get().(*zstd.Decoder)
	defer zstdDecoders.Put(decoder)
	limit = min(limit, len(src)*maxRatio)
	for size := max(cap(page), firstStep); ; size = 2 * cap(page) {
		if page, err = Grow(account, page[:0], size); err != nil {
			return page, err
		}
		out, err := decoder.DecodeAll(src, page[:0])
		// Running out of room within a block is not always reported as such.
		full := errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(out) > cap(page) || err != nil && cap(page)-len(out) < maxBlock
		switch {
		case full && cap(page) <= limit:
			continue
		case err != nil || full:
			return page, Corrupt("zstd: %v", cmp.Or(err, zstd.ErrDecoderSizeExceeded))
		case len(out) > 0 && &out[0] != &page[0]:
			copy(page[:len(out)], out)
		}
		return page[:len(out)], nil
	}
}

// Output is a file that writers take turns to append to. After an error it takes no more.
type Output struct {
	mu     sync.Mutex
	w      io.Writer
	header []byte
	offset int64
	err    error
}

// NewOutput returns an output that writes the header before the first block.
func NewOutput(w io.Writer, header []byte) *Output { return &Output{w: w, header: header} }

// Append writes the parts of one block, which may be none, and returns its offset in the file.
func (o *Output) Append(parts ...[]byte) (offset int64, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.write(o.header)
	offset, o.header = o.offset, nil
	for _, part := range parts {
		o.write(part)
	}
	return offset, o.err
}

func (o *Output) write(data []byte) {
	if o.err == nil && len(data) > 0 {
		_, o.err = o.w.Write(data)
		o.offset += int64(len(data))
	}
}
