// Package meta reads and writes Parquet's metadata: footers, schemas and page
// headers. It has its own Thrift codec, so that no count in a corrupt file
// sizes an allocation and page headers decode without allocating.
package meta

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/millrace/millrace/formats/parquet/internal/codec"
)

const (
	// Magic starts and ends a file.
	Magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerSize    = 8
	maxFooterSize  = 256 << 20
	// typesKey names the metadata that keeps what Parquet's types cannot say:
	// durations, and the precision of times.
	typesKey = "millrace.types"
)

var errEncrypted = errors.New("encrypted Parquet files are not supported; decrypt the file with the tool that wrote it")

// Footer describes a file.
type Footer struct {
	*Schema
	Groups  []RowGroup
	DataEnd int64 // where the footer starts
}

// RowGroup is a run of rows, with a chunk per leaf of the schema.
type RowGroup struct {
	Rows   int64
	Chunks []Chunk
}

// Chunk is one leaf's pages in a row group.
type Chunk struct {
	Codec        codec.Codec
	Values       int64 // NULLs included
	Start        int64 // the offset of the first page, which may be a dictionary
	DataStart    int64
	Size, Stored int64 // bytes before and after compression
	Stats        Statistics
	Encodings    []Encoding // only written
}

// Statistics summarize a chunk. A count of -1 is unknown.
type Statistics struct {
	// Min and Max are plain-encoded bounds, or nil. They need not be values of the chunk.
	Min, Max              []byte
	Nulls, Distinct, NaNs int64
	Truncated             bool // only written

	signedMin, signedMax []byte
}

// ReadAt fills buf, and reports a file that ends too soon.
func ReadAt(r io.ReaderAt, buf []byte, offset int64) error {
	n, err := r.ReadAt(buf, offset)
	switch {
	case n == len(buf):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return fmt.Errorf("the file ends at byte %d: %w", offset+int64(n), io.ErrUnexpectedEOF)
	}
	return err
}

// ReadFooter reads and checks the footer of a file of that size.
func ReadFooter(r io.ReaderAt, size int64) (*Footer, error) {
	room := size - trailerSize - int64(len(Magic))
	if room < 0 {
		return nil, fmt.Errorf("a file of %d bytes is too short to be Parquet", size)
	}
	var trailer [trailerSize]byte
	if err := ReadAt(r, trailer[:], size-trailerSize); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	switch magic := string(trailer[4:]); {
	case magic == encryptedMagic:
		return nil, errEncrypted
	case magic != Magic:
		return nil, errors.New("the file does not end in PAR1: it is truncated, still being written, or not Parquet")
	case length > room:
		return nil, fmt.Errorf("the file is corrupt: its footer claims %d of its %d bytes", length, size)
	case length > maxFooterSize:
		return nil, fmt.Errorf("the footer has %d bytes and the limit is %d; write larger row groups or more files", length, maxFooterSize)
	}
	footer := &Footer{DataEnd: size - trailerSize - length}
	data := make([]byte, length)
	if err := ReadAt(r, data, footer.DataEnd); err != nil {
		return nil, err
	}
	if err := footer.decode(&decoder{data: data}); err != nil {
		return nil, fmt.Errorf("cannot read the footer: %w", err)
	}
	return footer, nil
}

func (ft *Footer) decode(d *decoder) error {
	var root *element
	rows, listed := int64(-1), false
	var hints []string
	var orders []int
	for f := (field{}); d.next(&f); {
		switch f.id {
		case 2:
			root = decodeTree(d, f)
		case 3:
			rows = d.int(f)
		case 4:
			listed = f.wire == wireList
			d.structs(f, func() { ft.Groups = append(ft.Groups, decodeRowGroup(d)) })
		case 5:
			d.structs(f, func() {
				if key, value := decodePair(d); string(key) == typesKey {
					hints = strings.Fields(string(value))
				}
			})
		case 7:
			d.structs(f, func() { orders = append(orders, d.member()) })
		default:
			d.skip(f)
		}
	}
	if root == nil || len(root.children) == 0 {
		d.fail(errors.New("the file has no columns"))
	}
	if rows < 0 || !listed {
		d.fail(errMalformed)
	}
	if d.err != nil {
		return d.err
	}
	ft.Schema = newSchema(root, hints)
	for i, group := range ft.Groups {
		if err := ft.check(group, orders); err != nil {
			return fmt.Errorf("row group %d: %w", i, err)
		}
		rows = max(rows-group.Rows, 0)
	}
	if rows > 0 {
		return fmt.Errorf("%d rows are in no row group", rows)
	}
	return nil
}

// check finds contradictions in a row group, and keeps only bounds whose order is known.
func (ft *Footer) check(group RowGroup, orders []int) error {
	const typeOrder, totalOrder = 1, 2
	if len(group.Chunks) != len(ft.Leaves) {
		return fmt.Errorf("it has %d of %d columns", len(group.Chunks), len(ft.Leaves))
	}
	for i, leaf := range ft.Leaves {
		c := &group.Chunks[i]
		switch {
		case c.Values < group.Rows || c.Values != group.Rows && (leaf.Rep == 0 || group.Rows == 0):
			return fmt.Errorf("column %s has %d values for %d rows", leaf.Label(), c.Values, group.Rows)
		case c.Values > 0 && (c.Start < int64(len(Magic)) || c.Stored <= 0 || c.Stored > ft.DataEnd-c.Start):
			return fmt.Errorf("column %s lies outside the file", leaf.Label())
		}
		// Early writers compared all values as signed numbers or signed bytes.
		signed := leaf.Physical < ByteArray && !leaf.Type.Kind.IsUnsigned()
		known := signed
		if i < len(orders) {
			known = orders[i] == typeOrder || orders[i] == totalOrder
		}
		s := &c.Stats
		if signed && s.Min == nil && s.Max == nil {
			s.Min, s.Max = s.signedMin, s.signedMax
		}
		if !known || !leaf.Ordered {
			s.Min, s.Max = nil, nil
		}
	}
	return nil
}

// decodeTree reads a list of elements in depth-first order and returns its root.
func decodeTree(d *decoder, f field) (root *element) {
	type parent struct {
		*element
		size int
	}
	var open []parent
	d.structs(f, func() {
		e, children := decodeElement(d)
		switch {
		case root == nil:
			root = e
		case len(open) == 0:
			d.fail(errMalformed)
		case len(open) > maxDepth:
			d.fail(errTooDeep)
		default:
			last := open[len(open)-1]
			last.children = append(last.children, e)
		}
		open = append(open, parent{e, children})
		for n := len(open) - 1; n >= 0 && len(open[n].children) == open[n].size; n-- {
			open = open[:n]
		}
	})
	if len(open) > 0 {
		d.fail(errMalformed)
	}
	return root
}

func decodePair(d *decoder) (key, value []byte) {
	for f := (field{}); d.next(&f); {
		if text := d.bytes(f); f.id == 1 {
			key = text
		} else if f.id == 2 {
			value = text
		}
	}
	return key, value
}

func decodeRowGroup(d *decoder) RowGroup {
	group := RowGroup{Rows: -1}
	for f := (field{}); d.next(&f); {
		switch f.id {
		case 1:
			d.structs(f, func() { group.Chunks = append(group.Chunks, decodeChunk(d)) })
		case 3:
			group.Rows = d.int(f)
		default:
			d.skip(f)
		}
	}
	if group.Rows < 0 || group.Chunks == nil {
		d.fail(errMalformed)
	}
	return group
}

func decodeChunk(d *decoder) Chunk {
	c := Chunk{Codec: -1, Values: -1, Stored: -1, Stats: Statistics{Nulls: -1, Distinct: -1, NaNs: -1}}
	for f := (field{}); d.next(&f); {
		switch f.id {
		case 1:
			if path := d.bytes(f); len(path) > 0 {
				d.fail(fmt.Errorf("its columns are in another file, %q; read the data files in place of this summary", path))
			}
		case 3:
			if d.is(f, wireStruct) {
				c.decodeDetails(d)
			}
		case 8, 9:
			d.fail(errEncrypted)
		default:
			d.skip(f)
		}
	}
	if c.Codec < 0 || c.Values < 0 || c.Stored < 0 {
		d.fail(errMalformed)
	}
	return c
}

func (c *Chunk) decodeDetails(d *decoder) {
	for f := (field{}); d.next(&f); {
		switch f.id {
		case 4:
			c.Codec = codec.Codec(d.size(f))
		case 5:
			c.Values = d.int(f)
		case 6:
			c.Size = d.int(f)
		case 7:
			c.Stored = d.int(f)
		case 9:
			c.DataStart = d.int(f)
		case 11:
			c.Start = d.int(f)
		case 12:
			if d.is(f, wireStruct) {
				c.Stats.decode(d)
			}
		default:
			d.skip(f)
		}
	}
	// Some writers put zero for the offset of a dictionary that is absent.
	if c.Start <= 0 || 0 < c.DataStart && c.DataStart < c.Start {
		c.Start = c.DataStart
	}
}

func (s *Statistics) decode(d *decoder) {
	for f := (field{}); d.next(&f); {
		switch f.id {
		case 1:
			s.signedMax = d.bytes(f)
		case 2:
			s.signedMin = d.bytes(f)
		case 3:
			s.Nulls = d.int(f)
		case 4:
			s.Distinct = d.int(f)
		case 5:
			s.Max = d.bytes(f)
		case 6:
			s.Min = d.bytes(f)
		case 9:
			s.NaNs = d.int(f)
		default:
			d.skip(f)
		}
	}
}
