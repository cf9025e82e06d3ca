package avro

import (
	"bufio"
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
	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	magic          = "Obj\x01"
	schemaKey      = "avro.schema"
	codecKey       = "avro.codec"
	syncBytes      = 16
	maxHeaderBytes = 16 << 20
	maxBlockBytes  = 1 << 30
	unknownSize    = math.MaxInt64
)

// header is the start of a file. A column that is unsupported is an error only when it is read.
type header struct {
	fields      []*node
	columns     vector.Schema
	unsupported []error
	codec       Codec
	sync        [syncBytes]byte
	size        int64
}

func (h *header) setSchema(root *node) {
	h.fields, h.columns = []*node{root}, vector.Schema{{Name: "value", Type: root.typ, Nullable: root.nullable}}
	if root.kind == kindRecord {
		h.fields, h.columns = root.children, slices.Clone(root.typ.Fields)
	}
	h.unsupported = make([]error, len(h.fields))
	for i, f := range h.fields {
		if f.unsupported != nil {
			h.unsupported[i] = fmt.Errorf("column %q: %w; declare a schema without it", h.columns[i].Name, f.unsupported)
			h.columns[i].Type = vector.Null.Type()
		}
	}
}

func (h *header) match(wanted vector.Schema, columns []int) (*conform.Plan, error) {
	return conform.MatchSupported(h.columns, h.unsupported, wanted, columns)
}

// hasRandomSync is false for a marker such as all zeros, which values could imitate.
func (h *header) hasRandomSync() bool {
	return len(slices.Compact(slices.Sorted(slices.Values(h.sync[:])))) > syncBytes/2
}

// input reads a file from some offset on.
type input struct {
	io.Closer
	r       *bufio.Reader
	offset  int64
	size    int64
	account *memory.Account
	page    []byte
}

func openInput(ctx context.Context, file connector.File, offset int64, account *memory.Account) (*input, error) {
	in := &input{offset: offset, size: unknownSize, account: account}
	if random, ok := file.(connector.RandomFile); ok {
		at, err := random.OpenAt(ctx)
		in.Closer, in.size = at, random.Size()
		in.r = bufio.NewReader(io.NewSectionReader(at, offset, in.size-offset))
		return in, err
	}
	r, err := file.Open(ctx)
	in.Closer, in.r = r, bufio.NewReader(r)
	return in, err
}

func peekHeader(ctx context.Context, file connector.File) (*header, error) {
	in, err := openInput(ctx, file, 0, nil)
	if err != nil {
		return nil, err
	}
	h, err := in.readHeader()
	return h, cmp.Or(err, in.Close())
}

func (in *input) ReadByte() (byte, error) {
	in.offset++
	return in.r.ReadByte()
}

func (in *input) readLong() (int64, error) {
	n, err := binary.ReadVarint(in)
	return n, block.Unexpected(err)
}

// read lends the next n bytes until it is called again.
func (in *input) read(n int64) (_ []byte, err error) {
	if n < 0 || n > in.size-in.offset {
		return nil, block.ErrCutOff
	}
	in.offset += n
	in.page, err = block.Read(in.account, in.page, in.r, int(n))
	return in.page, err
}

func (in *input) readHeader() (*header, error) {
	if start, err := in.read(int64(len(magic))); err != nil {
		return nil, err
	} else if string(start) != magic {
		return nil, errors.New("not an Avro container file")
	}
	metadata, err := in.readMetadata()
	if err != nil {
		return nil, err
	}
	sync, err := in.read(syncBytes)
	if err != nil {
		return nil, err
	}
	h := &header{codec: cmp.Or(Codec(metadata[codecKey]), Uncompressed), sync: [syncBytes]byte(sync), size: in.offset}
	if !slices.Contains([]Codec{Uncompressed, Deflate, Snappy, Zstd, codecBzip2}, h.codec) {
		return nil, fmt.Errorf("the Avro codec %.40q is not supported; write the file with null, deflate, snappy, zstandard or bzip2", h.codec)
	}
	root, err := parseSchema([]byte(metadata[schemaKey]))
	if err != nil {
		return nil, err
	}
	h.setSchema(root)
	return h, nil
}

func (in *input) readMetadata() (map[string]string, error) {
	metadata := map[string]string{}
	for {
		count, err := in.readLong()
		if count < 0 && err == nil {
			count = -count
			_, err = in.readLong()
		}
		if count == 0 || err != nil {
			return metadata, err
		}
		for range count {
			key, err := in.readHeaderText()
			if err != nil {
				return nil, err
			}
			value, err := in.readHeaderText()
			if err != nil {
				return nil, err
			}
			if key == schemaKey || key == codecKey {
				metadata[key] = value
			}
		}
	}
}

func (in *input) readHeaderText() (string, error) {
	n, err := in.readLong()
	if err != nil {
		return "", err
	}
	if n > maxHeaderBytes-in.offset {
		return "", errors.New("the header is corrupt, or exceeds the limit of 16 MiB")
	}
	text, err := in.read(n)
	return string(text), err
}

// skipSync moves past the first marker that starts before end, or returns io.EOF.
func (in *input) skipSync(h *header, end int64) error {
	for in.offset < end {
		ahead, err := in.r.Peek(in.r.Size())
		if err != nil && err != io.EOF {
			return block.Unexpected(err)
		}
		at, skip := bytes.Index(ahead, h.sync[:]), len(ahead)-syncBytes+1
		if at >= 0 {
			skip = at + syncBytes
		} else if err != nil {
			return io.EOF
		}
		_, err = in.r.Discard(skip)
		if in.offset += int64(skip); err != nil || at >= 0 {
			return err
		}
	}
	return io.EOF
}

// readBlockStart returns io.EOF if the file ends before it.
func (in *input) readBlockStart() (rows, size int64, err error) {
	if _, err := in.r.Peek(1); err == io.EOF {
		return 0, 0, err
	} else if err != nil {
		return 0, 0, block.Unexpected(err)
	}
	if rows, err = in.readLong(); err != nil {
		return 0, 0, err
	}
	size, err = in.readLong()
	if err == nil && (rows < 0 || rows > math.MaxInt32 || size < 0 || size > maxBlockBytes) {
		err = block.Corrupt("a block states %d records in %d bytes, and the limit is 1 GiB", rows, size)
	}
	return rows, size, err
}

// readBlock lends the next block's data, as it is stored.
func (in *input) readBlock(h *header) (rows int, data []byte, err error) {
	count, size, err := in.readBlockStart()
	if err != nil {
		return 0, nil, err
	}
	if data, err = in.read(size + syncBytes); err != nil {
		return 0, nil, err
	}
	if !bytes.Equal(data[size:], h.sync[:]) {
		return 0, nil, block.Corrupt("a block does not end with the sync marker")
	}
	return int(count), data[:size], nil
}
