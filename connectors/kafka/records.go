package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The places in the header of a record batch, and the bits of its attributes.
const (
	lengthAt, lengthEnd = 8, 12
	magicAt             = 16
	checkedFrom         = 21
	lastDeltaAt         = 23
	headerSize          = 61

	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	decompressor = kgo.DefaultDecompressor()
	errCorrupt   = errors.New("a record batch is corrupt")
)

// chunk is whole record batches of one partition, as they were fetched.
type chunk struct {
	batches []byte
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
}

func batchSize(batches []byte) int64 {
	return lengthEnd + int64(binary.BigEndian.Uint32(batches[lengthAt:]))
}

// measure returns the size of the whole batches in an answer, whose last may be cut off, the offset after them, and the largest size.
func measure(batches []byte) (whole int, next int64, largest int, err error) {
	for rest := batches; len(rest) > magicAt && batchSize(rest) <= int64(len(rest)); rest = batches[whole:] {
		size := int(batchSize(rest))
		switch {
		case rest[magicAt] != 2:
			return 0, 0, 0, errors.New("messages in the formats of Kafka 0.10 and earlier are not supported")
		case size < headerSize:
			return 0, 0, 0, errCorrupt
		}
		next = int64(binary.BigEndian.Uint64(rest)) + int64(binary.BigEndian.Uint32(rest[lastDeltaAt:])) + 1
		whole, largest = whole+size, max(largest, size)
	}
	return whole, next, largest, nil
}

// message points into a chunk, or into a batch that was decompressed.
type message struct {
	offset, millis int64
	key, value     []byte
	headers        []byte // as encoded
	leaderEpoch    int32
	appendTime     bool
}

// scanner reads the messages of chunks, without allocating for each as the client library does.
type scanner struct {
	chunk
	size    int // of the whole chunk
	batch   kmsg.RecordBatch
	records []byte // what remains of the batch
	spread  int    // the size of the batch, if it was decompressed
	// next is the offset before which all is read. Messages below it are passed over.
	next int64
}

func (s *scanner) load(c chunk) { s.chunk, s.size = c, len(c.batches) }

func (s *scanner) isDry() bool { return len(s.batches)+len(s.records) == 0 }

// scan appends messages before end until there are so many or have so many bytes, or the chunk is dry.
func (s *scanner) scan(messages []message, count, bytes int, end int64) (_ []message, bytesLeft int, err error) {
	for len(messages) < count && bytes > 0 && s.next < end && !s.isDry() {
		if len(s.records) == 0 {
			if err := s.openBatch(); err != nil {
				return nil, 0, err
			}
		}
		for len(s.records) > 0 && len(messages) < count && bytes > 0 {
			messages = append(messages, message{})
			m, before := &messages[len(messages)-1], len(s.records)
			if !s.parse(m) {
				return nil, 0, errCorrupt
			}
			if m.offset < s.next || m.offset >= end {
				messages = messages[:len(messages)-1]
			} else {
				bytes -= before - len(s.records)
			}
			s.next = max(s.next, m.offset+1)
		}
		if len(s.records) == 0 { // compaction may have removed its last messages
			s.next = max(s.next, s.batch.FirstOffset+int64(s.batch.LastOffsetDelta)+1)
		}
	}
	return messages, bytes, nil
}

// openBatch leaves records empty for a batch that has no messages to show.
func (s *scanner) openBatch() (err error) {
	size := batchSize(s.batches)
	raw := s.batches[:size]
	s.batches, s.spread = s.batches[size:], 0
	if s.batch.ReadFrom(raw) != nil || int32(crc32.Checksum(raw[checkedFrom:], castagnoli)) != s.batch.CRC {
		return errCorrupt
	}
	b := &s.batch
	if b.Attributes&transactionalBit != 0 && s.isAborted() || b.Attributes&controlBit != 0 {
		return nil
	}
	s.records = b.Records
	if codec := kgo.CompressionCodecType(b.Attributes & codecBits); codec != kgo.CodecNone {
		if s.records, err = decompressor.Decompress(b.Records, codec); err != nil {
			return fmt.Errorf("%w: %w", errCorrupt, err)
		}
		s.spread = len(s.records)
	}
	return nil
}

// isAborted reports that the batch is in an aborted transaction. Such a one lasts from its first offset to its producer's next marker.
func (s *scanner) isAborted() bool {
	b := &s.batch
	covers := func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return t.ProducerID == b.ProducerID && t.FirstOffset <= b.FirstOffset
	}
	aborted := slices.ContainsFunc(s.aborted, covers)
	if aborted && b.Attributes&controlBit != 0 && isAbortMarker(b.Records) {
		s.aborted = slices.DeleteFunc(s.aborted, covers)
	}
	return aborted
}

// isAbortMarker reads the key of a control record: a version and a type, of two bytes each.
func isAbortMarker(records []byte) bool {
	var marker message
	return (&scanner{records: records}).parse(&marker) && len(marker.key) >= 4 && binary.BigEndian.Uint16(marker.key[2:]) == 0
}

func (s *scanner) parse(m *message) bool {
	outer := fields{rest: s.records}
	record := outer.bytes()
	if len(record) == 0 {
		return false
	}
	f := fields{rest: record[1:]}
	m.millis, m.offset = s.batch.FirstTimestamp+f.number(), s.batch.FirstOffset+f.number()
	m.key, m.value = f.bytes(), f.bytes()
	m.headers, m.leaderEpoch, m.appendTime = f.rest, s.batch.PartitionLeaderEpoch, s.batch.Attributes&appendTimeBit != 0
	if m.appendTime {
		m.millis = s.batch.MaxTimestamp
	}
	s.records = outer.rest
	return !f.bad
}

// fields reads the zigzag numbers and counted bytes of a record.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) number() int64 {
	n, size := binary.Varint(f.rest)
	if size <= 0 {
		f.bad = true
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

// bytes returns nil for null.
func (f *fields) bytes() []byte {
	n := f.number()
	if f.bad = f.bad || n > int64(len(f.rest)); f.bad || n < 0 {
		return nil
	}
	value := f.rest[:n:n]
	f.rest = f.rest[n:]
	return value
}
