package read

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/millrace/millrace/formats/parquet/internal/codec"
	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/memory"
)

const (
	// headerPeek is how much is read past a page, to get the next header with it.
	headerPeek    = 128
	maxHeaderSize = 16 << 20
	// chunkSlack allows for early writers, which left the dictionary's header out of a chunk's size.
	chunkSlack = 100
)

var errPagesEnd = errors.New("the pages end before the values do; the file is corrupt")

// input is what the columns of one reader share.
type input struct {
	file    io.ReaderAt
	dataEnd int64
	account *memory.Account
	stored  encoding.Scratch[byte] // a page as the file has it
}

// pager reads the pages of one chunk in order.
type pager struct {
	*input
	codec       codec.Codec
	offset, end int64
	peek        [headerPeek]byte // the bytes at offset
	peeked      int
}

func newPager(in *input, chunk *meta.Chunk) pager {
	return pager{input: in, codec: chunk.Codec, offset: chunk.Start, end: min(chunk.Start+chunk.Stored+chunkSlack, in.dataEnd)}
}

// header reads the next page's header. Its body must be read next.
func (p *pager) header() (meta.PageHeader, error) {
	data := p.peek[:p.peeked]
	for {
		h, length, err := meta.DecodePageHeader(data)
		left := p.end - p.offset
		switch {
		case err == nil && int64(length+h.Stored) > left:
			return h, errPagesEnd
		case err == nil:
			p.offset += int64(length)
			return h, nil
		case !errors.Is(err, meta.ErrShort) || int64(len(data)) >= min(left, maxHeaderSize):
			return h, fmt.Errorf("cannot read the page header at byte %d: %w", p.offset, err)
		}
		if data, err = p.stored.Require(p.account, int(min(int64(max(8*len(data), headerPeek)), left))); err != nil {
			return h, err
		}
		if err := meta.ReadAt(p.file, data, p.offset); err != nil {
			return h, err
		}
	}
}

// body returns the page's bytes, uncompressed, in buf.
func (p *pager) body(h *meta.PageHeader, buf *encoding.Scratch[byte]) ([]byte, error) {
	if p.codec == codec.None || h.Uncompressed {
		return p.fetch(h, buf)
	}
	levels := h.RepBytes + h.DefBytes
	if levels > min(h.Stored, h.Size) {
		return nil, encoding.ErrCorrupt
	}
	if err := p.codec.Check(h.Stored-levels, h.Size-levels); err != nil {
		return nil, err
	}
	stored, err := p.fetch(h, &p.stored)
	if err != nil {
		return nil, err
	}
	page, err := buf.Require(p.account, h.Size)
	if err != nil {
		return nil, err
	}
	copy(page, stored[:levels])
	return page, p.codec.Decompress(page[levels:], stored[levels:])
}

func (p *pager) fetch(h *meta.PageHeader, buf *encoding.Scratch[byte]) ([]byte, error) {
	data, err := buf.Require(p.account, int(min(int64(h.Stored+headerPeek), p.end-p.offset)))
	if err != nil {
		return nil, err
	}
	if err := meta.ReadAt(p.file, data, p.offset); err != nil {
		return nil, err
	}
	if h.HasCRC && crc32.ChecksumIEEE(data[:h.Stored]) != h.CRC {
		return nil, fmt.Errorf("the page at byte %d fails its checksum; the file is corrupt", p.offset)
	}
	p.offset += int64(h.Stored)
	p.peeked = copy(p.peek[:], data[h.Stored:])
	return data[:h.Stored], nil
}
