package arrowipc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/memory"
)

const (
	magic            = "ARROW1"
	fileStart        = magic + "\x00\x00"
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
	errUnframed = errors.New("the schema's message has no length")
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
	if err = binary.Read(in.r, binary.LittleEndian, &n); !errors.Is(err, io.EOF) {
		err = block.Unexpected(err)
	}
	return n, err
}

// readSchema reads from the start, up to the end of the first message. If that
// has no length, it leaves the message's start in metadata and returns errUnframed.
func (in *input) readSchema() (*schema, error) {
	const maxPadding, leastMessage = 64, 32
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
		if 0 < first && first < leastMessage {
			in.metadata = in.account.Grow(in.metadata[:0], 4)
			binary.LittleEndian.PutUint32(in.metadata, uint32(first))
			return nil, errUnframed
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
	case errors.Is(err, io.EOF) && !in.hasFooter:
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
