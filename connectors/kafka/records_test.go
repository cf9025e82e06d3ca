package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/vector"
)

func batchOf(first int64, lastDelta int32, attributes int16, records []byte) []byte {
	batch := kmsg.RecordBatch{FirstOffset: first, Magic: 2, Attributes: attributes, LastOffsetDelta: lastDelta, Records: records}
	batch.Length = int32(headerSize - lengthEnd + len(records))
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[magicAt+1:], crc32.Checksum(raw[checkedFrom:], castagnoli))
	return raw
}

func recordOf(delta int32) []byte {
	record := kmsg.Record{OffsetDelta: delta, Value: []byte("v"), Headers: []kmsg.Header{{Key: "h"}}}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	return record.AppendTo(nil)
}

func TestScansPastCompactedOffsetsAndStopsAtACutOrDamagedBatch(t *testing.T) {
	batches := append(batchOf(10, 9, 0, append(recordOf(1), recordOf(4)...)), batchOf(20, 4, 0, nil)...)
	whole, next, _, err := measure(append(batches, batchOf(25, 0, 0, recordOf(0))[:40]...))
	require.NoError(t, err)
	require.Equal(t, []int64{int64(len(batches)), 25}, []int64{int64(whole), next})

	s := scanner{next: 12}
	s.load(chunk{batches: batches})
	messages, _, err := s.scan(nil, 10, 100, noEnd)
	require.NoError(t, err)
	require.Len(t, messages, 1)
	require.Equal(t, []int64{14, 25}, []int64{messages[0].offset, s.next})

	batches[headerSize+3]++
	s.load(chunk{batches: batches})
	_, _, err = s.scan(nil, 10, 100, noEnd)
	require.ErrorIs(t, err, errCorrupt)
}

func FuzzScan(f *testing.F) {
	f.Add(int16(0), append(recordOf(0), recordOf(1)...))
	f.Add(int16(transactionalBit|controlBit), []byte{2, 0})
	f.Fuzz(func(t *testing.T, attributes int16, records []byte) {
		if whole, _, _, err := measure(records); err == nil {
			require.LessOrEqual(t, whole, len(records))
		}
		var s scanner
		s.load(chunk{batchOf(0, 1, attributes&^codecBits, records), make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, 1)})
		messages, _, _ := s.scan(nil, 100, 1<<20, noEnd)
		for i := 1; i < len(messages); i++ {
			require.Greater(t, messages[i].offset, messages[i-1].offset)
		}
		headers := vector.NewBuilder(nil, headersField.Type)
		if readHeaders(headers, true, messages, vector.Sequence(len(messages))) == nil {
			require.Equal(t, len(messages), headers.Len())
		}
	})
}
