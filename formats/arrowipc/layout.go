package arrowipc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/internal/block"
)

// extent is where a message lies in a file.
type extent struct{ offset, metadata, body int64 }

func (e extent) size() int64 { return e.metadata + e.body }

func totalSize(extents []extent) (size int64) {
	for _, e := range extents {
		size += e.size()
	}
	return size
}

func byOffset(a, b extent) int { return cmp.Compare(a.offset, b.offset) }

// layout is a file's schema and, if its footer can be reached, its messages.
type layout struct {
	schema                *schema
	dictionaries, batches []extent
	firstRows             int64
}

func readLayout(ctx context.Context, file connector.File) (_ *layout, err error) {
	in, err := openInput(ctx, file, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, in.Close()) }()
	var head [len(magic)]byte
	if in.random != nil && readFull(in.random, head[:], 0) == nil && string(head[:]) == magic {
		return in.readFooter()
	}
	s, err := in.readSchema()
	if errors.Is(err, errUnframed) {
		const enough = 4 << 20
		var start []byte
		if start, err = block.ReadUpTo(nil, nil, io.MultiReader(bytes.NewReader(in.metadata), in.r), enough); err == nil {
			s, err = parseSchema((&flatbuffer{data: start}).root().child(2))
		}
	}
	return &layout{schema: s}, err
}

// readUnframed follows errUnframed. Polars writes such files, in which only the
// footer leads to the messages, so one from a pipe is first read into memory.
func (in *input) readUnframed() (*layout, error) {
	if in.random == nil {
		whole, err := block.ReadUpTo(in.account, nil, io.MultiReader(strings.NewReader(fileStart), bytes.NewReader(in.metadata), in.r), math.MaxInt)
		if err != nil {
			return nil, err
		}
		in.random = io.NewSectionReader(bytes.NewReader(whole), 0, int64(len(whole)))
		in.r = in.random
	}
	return in.readFooter()
}

func (in *input) readFooter() (_ *layout, err error) {
	var tail [4 + len(magic)]byte
	end := in.random.Size() - int64(len(tail))
	if end < 0 {
		return nil, block.ErrCutOff
	}
	if err := readFull(in.random, tail[:], end); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if string(tail[4:]) != magic || size > end {
		return nil, block.ErrCutOff
	}
	if size > maxMetadataBytes {
		return nil, fmt.Errorf("the footer has %d bytes, and the limit is 64 MiB", size)
	}
	footer := &flatbuffer{data: make([]byte, size)}
	if err := readFull(in.random, footer.data, end-size); err != nil {
		return nil, err
	}
	t := footer.root()
	l := &layout{dictionaries: parseExtents(t.vector(2, extentBytes)), batches: parseExtents(t.vector(3, extentBytes))}
	if l.schema, err = parseSchema(t.child(1)); err != nil || len(l.batches) == 0 {
		return l, err
	}
	if !adjoin(slices.Concat(l.dictionaries, l.batches), end-size) {
		return nil, block.Corrupt("the footer does not list the messages as they lie in the file")
	}
	first, err := in.readAt(l.batches[0], batchMessage)
	l.firstRows = first.header.number(0, 8, 0)
	return l, err
}

func parseExtents(items []byte) []extent {
	extents := make([]extent, len(items)/extentBytes)
	for i := range extents {
		extents[i] = extent{word(items, 3*i), word(items, 3*i+1) & math.MaxUint32, word(items, 3*i+2)}
	}
	return extents
}

// adjoin reports whether the messages reach to end, with no overlap and no room for one that is not listed.
func adjoin(extents []extent, end int64) bool {
	const maxGap = 64 // padding, or the end marker
	slices.SortFunc(extents, byOffset)
	for _, e := range slices.Backward(extents) {
		if gap := end - e.offset - e.size(); e.offset <= 0 || e.metadata == 0 || e.body < 0 || e.body > end || e.offset > end || gap < 0 || gap > maxGap {
			return false
		}
		end = e.offset
	}
	return true
}

func readFull(r io.ReaderAt, dst []byte, offset int64) error {
	if n, err := r.ReadAt(dst, offset); n < len(dst) {
		return block.Unexpected(err)
	}
	return nil
}
