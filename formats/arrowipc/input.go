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

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/memory"
)

const (
	magic            = "ARROW1"
	continuation     = -1
	maxMetadataBytes = 64 << 20
	extentBytes      = 24
	version4         = 3
	version5         = 4
)

// The kinds of message.
const (
	endMessage = iota // the end marker, which has no metadata
	schemaMessage
	dictionaryMessage
	batchMessage
)

var (
	errNotArrow = errors.New("not an Arrow IPC file or stream")
	errNoEnd    = errors.New("the stream has no end marker, so it may be cut off; if its writer leaves the marker out, use the option AllowMissingEnd")
)

type message struct {
	kind, version int64
	header        table
	body          body
}

// body is the buffers of a message: in the file, or in data if the file cannot be read at an offset.
type body struct {
	file         io.ReaderAt
	offset, size int64
	data         []byte
}

// input reads the messages of a file or stream. Each is valid until the next.
type input struct {
	io.Closer
	r              io.Reader
	random         *io.SectionReader // r, or nil
	account        *memory.Account
	hasFooter      bool
	metadata, body []byte // pages
}

func openInput(ctx context.Context, file connector.File, account *memory.Account) (*input, error) {
	if random, ok := file.(connector.RandomFile); ok {
		at, err := random.OpenAt(ctx)
		section := io.NewSectionReader(at, 0, random.Size())
		return &input{Closer: at, r: section, random: section, account: account}, err
	}
	r, err := file.Open(ctx)
	return &input{Closer: r, r: r, account: account}, err
}

// readInt32 returns io.EOF only if no byte is left.
func (in *input) readInt32() (n int32, err error) {
	if err = binary.Read(in.r, binary.LittleEndian, &n); err != io.EOF {
		err = block.Unexpected(err)
	}
	return n, err
}

// readSchema reads from the start, up to the end of the first message.
func (in *input) readSchema() (*schema, error) {
	const maxPadding = 64
	first, err := in.readInt32()
	if err != nil {
		return nil, block.Unexpected(err)
	}
	if in.hasFooter = uint32(first) == binary.LittleEndian.Uint32([]byte(magic)); in.hasFooter {
		for read := 4; err == nil && read <= maxPadding && (read <= 8 || first == 0); read += 4 {
			first, err = in.readInt32()
		}
		if err != nil {
			return nil, block.Unexpected(err)
		}
	}
	m, err := in.readMessage(first)
	switch {
	case err != nil && first != continuation:
		return nil, fmt.Errorf("%w: %w", errNotArrow, err)
	case err != nil:
		return nil, err
	case m.kind != schemaMessage:
		return nil, errNotArrow
	}
	return parseSchema(m.header)
}

// next returns errNoEnd if the input ends where a message should start.
func (in *input) next() (message, error) {
	first, err := in.readInt32()
	switch {
	case err == io.EOF && !in.hasFooter:
		return message{}, errNoEnd
	case err != nil:
		return message{}, block.Unexpected(err)
	}
	return in.readMessage(first)
}

// readMessage reads what follows a message's first four bytes, which old writers made its length.
func (in *input) readMessage(length int32) (m message, err error) {
	if length == continuation {
		if length, err = in.readInt32(); err != nil {
			return m, block.Unexpected(err)
		}
	}
	if length == 0 {
		return m, nil
	}
	if length < 0 || length > maxMetadataBytes {
		return m, block.Corrupt("a message states %d bytes of metadata, and the limit is 64 MiB", uint32(length))
	}
	if in.metadata, err = block.Read(in.account, in.metadata, in.r, int(length)); err != nil {
		return m, err
	}
	t := (&flatbuffer{data: in.metadata}).root()
	m = message{version: t.number(0, 2, 0), kind: t.number(1, 1, 0), header: t.child(2), body: body{size: t.number(3, 8, 0)}}
	switch {
	case t.bad || m.header.at == 0 || m.kind < schemaMessage || m.kind > batchMessage || m.body.size < 0 || m.kind == schemaMessage && m.body.size != 0:
		return m, block.Corrupt("a message is malformed")
	case m.version != version4 && m.version != version5:
		return m, fmt.Errorf("the metadata has version %d; only versions 4 and 5 are supported", m.version+1)
	case in.random == nil:
		in.body, err = block.Read(in.account, in.body, in.r, int(m.body.size))
		m.body.data = in.body
		return m, err
	}
	if m.body.file, m.body.offset = in.random, in.offset(); m.body.size > in.random.Size()-m.body.offset {
		return m, block.ErrCutOff
	}
	_, err = in.random.Seek(m.body.size, io.SeekCurrent)
	return m, err
}

func (in *input) offset() int64 {
	offset, _ := in.random.Seek(0, io.SeekCurrent) // cannot fail
	return offset
}

// readAt reads a message that the footer lists.
func (in *input) readAt(e extent, kind int64) (message, error) {
	if _, err := in.random.Seek(e.offset, io.SeekStart); err != nil {
		return message{}, err
	}
	m, err := in.next()
	if err == nil && (m.kind != kind || m.body.offset != e.offset+e.metadata || m.body.size > e.body) {
		err = block.Corrupt("the footer disagrees with the message at byte %d", e.offset)
	}
	return m, err
}

// checkEnd reads what follows the end marker: a file's footer, or nothing.
func (in *input) checkEnd() (err error) {
	limit := 1
	if in.hasFooter {
		limit = maxMetadataBytes
	}
	switch in.metadata, err = block.ReadUpTo(in.account, in.metadata, in.r, limit); {
	case err != nil:
		return err
	case in.hasFooter && !bytes.HasSuffix(in.metadata, []byte(magic)):
		return block.ErrCutOff
	case !in.hasFooter && len(in.metadata) > 0:
		return block.Corrupt("data follows the end of the stream")
	}
	return nil
}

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
	return &layout{schema: s}, err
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
