package cluster

import (
	"errors"
	"math/bits"
	"sync"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// maxFrame bounds a message between workers, and so the largest row.
const maxFrame = 256 << 20

// bodyField is FlightData's data_body.
const bodyField = 1000

// After the first, which names it, each message of a link is a FlightData that has only a body. These two stand
// for it, so that the body is copied once: from the vectors to gRPC's buffer, and from that to the consumer's page.
type (
	outFrame struct {
		size int
		fill func(dst []byte) []byte
	}
	inFrame struct {
		room func(size int) []byte
		body []byte
	}
)

// frameCodec is the protobuf codec, with a short cut for frames.
type frameCodec struct{ encoding.CodecV2 }

func newCodec() frameCodec { return frameCodec{encoding.GetCodecV2(proto.Name)} }

const maxPrefix = 16 // a tag and a length

func (c frameCodec) Marshal(message any) (mem.BufferSlice, error) {
	frame, ok := message.(*outFrame)
	if !ok {
		return c.CodecV2.Marshal(message)
	}
	if frame.size == 0 {
		return nil, nil
	}
	buffer := buffers.Get(maxPrefix + frame.size)
	*buffer = frame.fill(protowire.AppendVarint(protowire.AppendTag((*buffer)[:0], bodyField, protowire.BytesType), uint64(frame.size)))
	return mem.BufferSlice{mem.NewBuffer(buffer, &buffers)}, nil
}

func (c frameCodec) Unmarshal(data mem.BufferSlice, message any) error {
	frame, ok := message.(*inFrame)
	if !ok {
		return c.CodecV2.Unmarshal(data, message)
	}
	var size uint64
	skip := 0
	if data.Len() > 0 {
		var start [maxPrefix]byte
		prefix := start[:data.CopyTo(start[:])]
		field, kind, tag := protowire.ConsumeTag(prefix)
		var length int
		size, length = protowire.ConsumeVarint(prefix[max(tag, 0):])
		if skip = tag + length; tag < 0 || length < 0 || field != bodyField || kind != protowire.BytesType || size != uint64(data.Len()-skip) {
			return errors.New("the frame is not just a body")
		}
	}
	frame.body = frame.room(int(size))
	rest := frame.body
	for _, buffer := range data {
		piece := buffer.ReadOnlyData()
		skipped := min(skip, len(piece))
		skip, rest = skip-skipped, rest[copy(rest, piece[skipped:]):]
	}
	return nil
}

// bufferPool is a mem.BufferPool that, unlike gRPC's, does not clear what it hands out.
type bufferPool [32]sync.Pool

var buffers bufferPool

func (p *bufferPool) Get(length int) *[]byte {
	class := bits.Len(uint(max(length, 1) - 1))
	if buffer, ok := p[class].Get().(*[]byte); ok {
		*buffer = (*buffer)[:length]
		return buffer
	}
	return new(make([]byte, length, 1<<class))
}

func (p *bufferPool) Put(buffer *[]byte) { p[bits.Len(uint(cap(*buffer)))-1].Put(buffer) }
