package write

import (
	"errors"
	"hash/crc32"
	"math"

	"github.com/millrace/millrace/formats/parquet/internal/codec"
	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/memory"
)

// store compresses one writer's pages and keeps them, in elastic memory, until their row group ends.
type store struct {
	account   *memory.Account
	codec     codec.Codec
	pageBytes int
	dictBytes int
	size      int  // of the pages kept
	refused   bool // some of them are in working memory: end the row group

	body, compressed encoding.Scratch[byte]
	header           []byte
}

// blocks holds a run of bytes in pages of the store's account.
type blocks [][]byte

func (b blocks) each(write func([]byte)) {
	for _, block := range b {
		write(block)
	}
}

// addPage compresses a page into to, and returns its uncompressed size with the header.
func (s *store) addPage(to *blocks, h meta.PageHeader, body []byte) (int64, error) {
	if codec.Bound(len(body)) > math.MaxInt32 {
		return 0, errors.New("a row is too large for a Parquet page, which holds less than 2 GiB")
	}
	stored := body
	if s.codec != codec.None {
		room, err := s.compressed.Require(s.account, codec.Bound(len(body)))
		if err != nil {
			return 0, err
		}
		if stored, err = s.codec.Compress(room, body); err != nil {
			return 0, err
		}
	}
	h.Size, h.Stored, h.CRC, h.HasCRC = len(body), len(stored), crc32.ChecksumIEEE(stored), true
	s.header = h.Append(s.header[:0])
	s.append(to, s.header)
	s.append(to, stored)
	return int64(len(s.header) + len(body)), nil
}

func (s *store) append(to *blocks, data []byte) {
	s.size += len(data)
	for len(data) > 0 {
		last := len(*to) - 1
		if last < 0 || len((*to)[last]) == cap((*to)[last]) {
			// Blocks double, so that a column that compresses well holds little.
			size := min(minPageBytes<<min(len(*to), 8), 4*s.pageBytes)
			block, ok := s.account.TryAlloc(size)
			if !ok {
				block, s.refused = s.account.Alloc(min(size, len(data))), true
			}
			*to, last = append(*to, block[:0]), last+1
		}
		block := (*to)[last]
		n := copy(block[len(block):cap(block)], data)
		(*to)[last], data = block[:len(block)+n], data[n:]
	}
}

func (s *store) free(b *blocks) {
	b.each(s.account.Free)
	*b = (*b)[:0]
}
