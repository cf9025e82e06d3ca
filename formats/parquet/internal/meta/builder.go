package meta

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// FooterBuilder collects the row groups of a file that is being written. It
// keeps them encoded, which is their smallest form.
type FooterBuilder struct {
	Schema *Schema
	groups encoder
	count  int
	rows   int64
}

// Add records a row group. It fails when the footer would outgrow what readers accept.
func (b *FooterBuilder) Add(group RowGroup) error {
	e := &b.groups
	e.structValue(func() {
		var size, stored int64
		e.list(1, wireStruct, len(group.Chunks))
		for i, c := range group.Chunks {
			size, stored = size+c.Size, stored+c.Stored
			e.structValue(func() {
				e.i64(2, 0)
				e.structure(3, func() { c.encode(e, b.Schema.Leaves[i]) })
			})
		}
		e.i64(2, size)
		e.i64(3, group.Rows)
		e.i64(5, group.Chunks[0].Start)
		e.i64(6, stored)
	})
	b.count++
	b.rows += group.Rows
	if len(e.data) > maxFooterSize/2 {
		return fmt.Errorf("%d row groups are too many for one file; raise the memory budget or the row group size", b.count)
	}
	return nil
}

// Bytes returns the end of the file.
func (b *FooterBuilder) Bytes() []byte {
	e, leaves := &encoder{}, b.Schema.Leaves
	types := make([]string, len(leaves))
	for i, leaf := range leaves {
		types[i] = leaf.Type.String()
	}
	e.structValue(func() {
		e.i32(1, 1)
		e.list(2, wireStruct, b.Schema.root.count())
		b.Schema.root.encode(e)
		e.i64(3, b.rows)
		e.list(4, wireStruct, b.count)
		e.data = append(e.data, b.groups.data...)
		e.list(5, wireStruct, 1)
		e.structValue(func() {
			e.text(1, typesKey)
			e.text(2, strings.Join(types, " "))
		})
		// Readers parse this form before they trust the statistics of strings.
		e.text(6, "millrace version 1.0.0 (build go)")
		e.list(7, wireStruct, len(leaves))
		for range leaves {
			e.structValue(func() { e.structure(1, noFields) })
		}
	})
	return append(binary.LittleEndian.AppendUint32(e.data, uint32(len(e.data))), Magic...)
}

func (c *Chunk) encode(e *encoder, leaf *Node) {
	e.i32(1, int(leaf.Physical))
	e.list(2, wireI32, len(c.Encodings))
	for _, encoding := range c.Encodings {
		e.data = binary.AppendVarint(e.data, int64(encoding))
	}
	e.list(3, wireBinary, len(leaf.Path))
	for _, name := range leaf.Path {
		e.textValue(name)
	}
	e.i32(4, int(c.Codec))
	e.i64(5, c.Values)
	e.i64(6, c.Size)
	e.i64(7, c.Stored)
	e.i64(9, c.DataStart)
	if c.Start < c.DataStart {
		e.i64(11, c.Start)
	}
	e.structure(12, func() { c.Stats.encode(e) })
}

func (s *Statistics) encode(e *encoder) {
	e.i64(3, s.Nulls)
	if s.Distinct >= 0 {
		e.i64(4, s.Distinct)
	}
	if s.Min != nil && s.Max != nil {
		e.text(5, string(s.Max))
		e.text(6, string(s.Min))
		e.bool(7, !s.Truncated)
		e.bool(8, !s.Truncated)
	}
	if s.NaNs >= 0 {
		e.i64(9, s.NaNs)
	}
}
