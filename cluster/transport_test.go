package cluster

import (
	"bytes"
	"context"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/internal/spread"
)

func configured(t *testing.T, options ...Option) *config {
	c := &config{lease: time.Minute}
	for _, option := range options {
		require.NoError(t, option.apply(c))
	}
	return c
}

// toItself returns the network of a worker that is its own only peer.
func toItself(t *testing.T, c *config) *network {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	n := &network{
		config: c, server: serve(listener, c, leastWindow, func() string { return "one" }),
		workers: []spread.Worker{{ID: "one", Address: listener.Addr().String()}}, connections: map[int]*grpc.ClientConn{},
	}
	t.Cleanup(n.server.stop)
	t.Cleanup(n.close)
	return n
}

func bothEnds(ctx context.Context, t *testing.T, n *network, name string) (dialled, accepted spread.Link) {
	dialled, err := n.Dial(ctx, 0, name)
	require.NoError(t, err)
	accepted, err = n.Accept(ctx, name)
	require.NoError(t, err)
	return dialled, accepted
}

func send(l spread.Link, message []byte) error {
	return l.Send(len(message), func(dst []byte) []byte { return append(dst, message...) })
}

func receive(l spread.Link) ([]byte, error) {
	return l.Receive(func(size int) []byte { return make([]byte, size) })
}

func carries(t *testing.T, from, to spread.Link, size int) {
	message := bytes.Repeat([]byte("0123456789"), size)[:size]
	require.NoError(t, send(from, message))
	got, err := receive(to)
	require.NoError(t, err)
	require.True(t, bytes.Equal(message, got))
}

func TestALinkThatIsNotReadHoldsUpNoOther(t *testing.T) {
	n := toItself(t, configured(t))
	ctx, cancel := context.WithCancel(t.Context())
	stalled, _ := bothEnds(ctx, t, n, "stalled")
	sent := make(chan int)
	go func() {
		count := 0
		for message := make([]byte, leastWindow); send(stalled, message) == nil; count++ {
		}
		sent <- count
	}()
	from, to := bothEnds(t.Context(), t, n, "moving")
	for _, size := range slices.Repeat([]int{0, 1, 1 << 10, 1<<20 + 3}, 20) {
		carries(t, from, to, size)
		carries(t, to, from, size)
	}
	cancel()
	assert.LessOrEqual(t, <-sent, 4, "the sender stops when its credit is spent")
}

func TestAMalformedOrOversizedFrameEndsOnlyItsLink(t *testing.T) {
	n := toItself(t, configured(t))
	from, to := bothEnds(t.Context(), t, n, "good")
	for name, frame := range map[string]*flight.FlightData{
		"malformed": {AppMetadata: []byte("not a body")},
		"oversized": {DataBody: make([]byte, maxFrame+maxPrefix)},
	} {
		dialled, accepted := bothEnds(t.Context(), t, n, name)
		require.NoError(t, dialled.(*link).stream.SendMsg(frame))
		_, err := receive(accepted)
		require.ErrorIs(t, err, spread.ErrLost, name)
		carries(t, from, to, 100)
	}
	require.ErrorContains(t, from.Send(maxFrame+1, nil), "at most 256")
}

func FuzzAFrameIsReadAsFlightReadsIt(f *testing.F) {
	codec := newCodec()
	encoded, err := codec.Marshal(&outFrame{5, func(dst []byte) []byte { return append(dst, "hello"...) }})
	require.NoError(f, err)
	f.Add(encoded.Materialize(), 3)
	f.Add([]byte{0xc2, 0x3e, 0xff, 0xff, 0xff, 0xff, 0x0f}, 1)
	f.Fuzz(func(t *testing.T, data []byte, cut int) {
		cut = min(max(cut, 0), len(data))
		pieces := mem.BufferSlice{mem.SliceBuffer(data[:cut]), mem.SliceBuffer(data[cut:])}
		frame, reference := inFrame{room: func(size int) []byte { return make([]byte, size) }}, flight.FlightData{}
		if codec.Unmarshal(pieces, &frame) == nil {
			require.NoError(t, codec.Unmarshal(pieces, &reference))
			require.True(t, bytes.Equal(reference.GetDataBody(), frame.body))
		}
	})
}

func TestOnlyWorkersWithTheCredentialsAreAdmitted(t *testing.T) {
	cert, key := servertest.Certificate(t)
	otherCert, otherKey := servertest.Certificate(t)
	ours, stranger := TLS(cert, key, cert), TLS(otherCert, otherKey, cert)
	token, wrong := Token("the-tests-own-token"), Token("some-other-long-token")
	for name, c := range map[string]struct {
		server, client []Option
		admitted       bool
	}{
		"mutual TLS":              {[]Option{ours}, []Option{ours}, true},
		"another's certificate":   {[]Option{ours}, []Option{stranger}, false},
		"an unknown server":       {[]Option{stranger, token}, []Option{ours, token}, false},
		"no TLS":                  {[]Option{ours}, nil, false},
		"a token for certificate": {[]Option{ours, token}, []Option{stranger, token}, true},
		"a wrong token":           {[]Option{ours, token}, []Option{ours, wrong}, false},
		"no token":                {[]Option{ours, token}, []Option{ours}, false},
	} {
		err := configured(t, c.client...).ping(t.Context(), toItself(t, configured(t, c.server...)).workers[0])
		assert.Equal(t, c.admitted, err == nil, "%s: %v", name, err)
	}
}
