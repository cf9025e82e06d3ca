package keyed

import (
	"encoding/binary"
	"errors"

	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/vector"
)

// A batch of records is full at this many, or this many bytes.
const (
	batchRecords = 1024
	batchBytes   = 64 << 10
)

var errDamaged = errors.New("its contents are damaged")

// IsDamage reports whether an error is about stored bytes that are wrong.
func IsDamage(err error) bool { return errors.Is(err, errDamaged) }

// appendValue appends an entry's stored value: its words, little-endian, and then its bytes.
func (c *cache) appendValue(dst []byte, id int32, words int) []byte {
	for _, word := range c.words(id, words) {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return append(dst, c.bytes(id)...)
}

// setValue gives an entry a stored value, which has all its words.
func (c *cache) setValue(id int32, words int, value []byte) {
	copy(vector.Cast[byte](c.words(id, words)), value)
	c.write(id, 0, value[8*words:])
}

// records is a batch of stored entries of one table.
type records struct {
	keys   *swiss.Decoder
	words  int
	values []byte
	spans  []span
}

// span is a value in records.values. A deletion has none.
type span struct {
	from, to int
	deleted  bool
}

func newRecords(t *table) *records {
	return &records{keys: swiss.NewDecoder(t.backend.account, t.layout), words: t.spec.Words}
}

func (r *records) reset() {
	r.keys.Reset()
	r.values, r.spans = r.values[:0], r.spans[:0]
}

func (r *records) value(i int) []byte { return r.values[r.spans[i].from:r.spans[i].to] }

func (r *records) full() bool { return len(r.spans) >= batchRecords || len(r.values) >= batchBytes }

func (r *records) addValue(value []byte) error {
	if len(value) < 8*r.words {
		return errDamaged
	}
	r.spans = append(r.spans, span{from: len(r.values), to: len(r.values) + len(value)})
	r.values = append(r.values, value...)
	return nil
}

// add copies an entry of the disk.
func (r *records) add(key, value []byte) error {
	if rest, ok := r.keys.Add(key); !ok || len(rest) > 0 {
		return errDamaged
	}
	return r.addValue(value)
}

// addLogged copies the record of the log that starts block, and returns what follows it.
func (r *records) addLogged(block []byte) ([]byte, error) {
	block, ok := r.keys.Add(block)
	size, n := binary.Uvarint(block)
	if !ok || n <= 0 || size > uint64(len(block)-n+1) {
		return nil, errDamaged
	}
	if block = block[n:]; size == 0 {
		r.spans = append(r.spans, span{deleted: true})
		return block, nil
	}
	return block[size-1:], r.addValue(block[:size-1])
}

// appendLogged appends a record of the log: the key, one more than the value's size or 0 for a deletion, and the value.
func (c *cache) appendLogged(dst []byte, id int32, words int) []byte {
	dst = c.keys.AppendKey(dst, id)
	if c.marks[id]&deleted != 0 {
		return append(dst, 0)
	}
	return c.appendValue(binary.AppendUvarint(dst, uint64(8*words+len(c.bytes(id))+1)), id, words)
}
