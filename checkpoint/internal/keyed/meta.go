package keyed

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// formatVersion covers the description, the log, and the keys and values on disk.
const formatVersion = 1

// meta describes a snapshot. The handle's files are those of the log, oldest first, and then those of the image.
type meta struct {
	nextID uint64
	logs   int
	image  []string // the names that Pebble gave its files
	tables []tableMeta
}

type tableMeta struct {
	spec   state.Spec
	spaces []spaceMeta
}

// spaceMeta is a namespace. An id of 0 says that it has nothing in the log, or on disk.
type spaceMeta struct {
	namespace     int64
	entries       int64
	logID, diskID uint64
	diskBytes     int64
}

func (t *tableMeta) entries() (n int64) {
	for _, s := range t.spaces {
		n += s.entries
	}
	return n
}

func (m *meta) table(name string) *tableMeta {
	for i := range m.tables {
		if m.tables[i].spec.Name == name {
			return &m.tables[i]
		}
	}
	return nil
}

type encoder []byte

func (e *encoder) number(n uint64) { *e = binary.AppendUvarint(*e, n) }

func (e *encoder) text(s string) {
	e.number(uint64(len(s)))
	*e = append(*e, s...)
}

func (m *meta) marshal() []byte {
	var e encoder
	e.number(formatVersion)
	e.number(m.nextID)
	e.number(uint64(m.logs))
	e.number(uint64(len(m.image)))
	for _, name := range m.image {
		e.text(name)
	}
	e.number(uint64(len(m.tables)))
	for _, t := range m.tables {
		e.text(t.spec.Name)
		e.text(string(rowcodec.MarshalSchema(t.spec.Key)))
		e.number(uint64(t.spec.Partition))
		e.number(uint64(t.spec.Words))
		e.text(t.spec.Layout)
		e.text(string(rowcodec.MarshalSchema(t.spec.Rows)))
		e.number(uint64(len(t.spaces)))
		var previous int64
		for _, s := range t.spaces {
			for _, n := range [...]uint64{uint64(s.namespace - previous), uint64(s.entries), s.logID, s.diskID, uint64(s.diskBytes)} {
				e.number(n)
			}
			previous = s.namespace
		}
	}
	return binary.LittleEndian.AppendUint32(e, crc32.Checksum(e, castagnoli))
}

// decoder reads zeros once it has failed.
type decoder struct {
	data []byte
	err  error
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.data, d.err = nil, errDamaged
		return 0
	}
	d.data = d.data[size:]
	return n
}

// count reads the number of things that follow, each of a byte or more.
func (d *decoder) count() int {
	n := d.number()
	if n > uint64(len(d.data)) {
		d.data, d.err = nil, errDamaged
		return 0
	}
	return int(n)
}

func (d *decoder) text() string {
	n := d.count()
	s := string(d.data[:n])
	d.data = d.data[n:]
	return s
}

func (d *decoder) schema() vector.Schema {
	schema, err := rowcodec.UnmarshalSchema([]byte(d.text()))
	if d.err == nil {
		d.err = err
	}
	return schema
}

func unmarshalMeta(handle state.Handle) (*meta, error) {
	m, d := &meta{}, decoder{data: handle.Meta}
	if len(handle.Meta) == 0 && len(handle.Files) == 0 {
		return m, nil
	}
	if version := d.number(); version > formatVersion {
		return nil, fmt.Errorf("it has format version %d, and this release reads up to version %d; use a newer release", version, formatVersion)
	}
	end := len(handle.Meta) - 4
	if end < 1 || binary.LittleEndian.Uint32(handle.Meta[end:]) != crc32.Checksum(handle.Meta[:end], castagnoli) {
		return nil, errDamaged
	}
	m.nextID, m.logs = d.number(), int(d.number())
	for range d.count() {
		m.image = append(m.image, d.text())
	}
	for range d.count() {
		t := tableMeta{spec: state.Spec{Name: d.text(), Key: d.schema(), Partition: int(d.number()), Words: int(d.number()), Layout: d.text(), Rows: d.schema()}}
		var namespace int64
		for range d.count() {
			namespace += int64(d.number())
			t.spaces = append(t.spaces, spaceMeta{namespace, int64(d.number()), d.number(), d.number(), int64(d.number())})
		}
		m.tables = append(m.tables, t)
	}
	if d.err == nil && (m.logs < 0 || m.logs > maxLogFiles || m.logs+len(m.image) != len(handle.Files)) {
		return nil, errDamaged
	}
	return m, d.err
}
