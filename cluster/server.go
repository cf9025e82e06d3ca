package cluster

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/millrace/millrace/internal/flow"
)

const (
	// Credit is HTTP/2's: a window for each stream. That of the connection is opened as data
	// arrives, and not as it is read, so a stream that nobody reads holds up no other.
	leastWindow      = 64 << 10
	greatestWindow   = 2 << 20
	connectionWindow = 16 << 20
	socketBuffer     = 256 << 10

	pingAction = "millrace-ping"
)

// server is a worker's Flight service. DoExchange opens a link, and DoAction tells who is listening.
type server struct {
	flight.UnimplementedFlightServiceServer
	grpc     *grpc.Server
	served   chan struct{}
	identify func() string

	mu      sync.Mutex
	handoff map[string]*handoff
}

// handoff is where a link that was dialled and the call that accepts it meet, whichever comes first.
type handoff struct {
	links chan *link
	users int
}

func serve(listener net.Listener, c *config, window int, identify func() string) *server {
	s := &server{served: make(chan struct{}), identify: identify, handoff: map[string]*handoff{}}
	s.grpc = grpc.NewServer(
		grpc.Creds(c.serverCredentials()), grpc.ForceServerCodecV2(newCodec()), experimental.BufferPool(&buffers),
		grpc.MaxRecvMsgSize(maxFrame+maxPrefix), grpc.WaitForHandlers(true), grpc.ConnectionTimeout(c.lease),
		grpc.StaticStreamWindowSize(int32(window)), grpc.StaticConnWindowSize(connectionWindow), grpc.ReadBufferSize(socketBuffer),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Second, Timeout: c.lease}),
		grpc.UnaryInterceptor(func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
			return nil, status.Error(codes.Unimplemented, "a worker serves only other workers")
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := c.admit(stream.Context()); err != nil {
				return err
			}
			return flow.Guard(func() error { return handle(service, stream) })
		}),
	)
	flight.RegisterFlightServiceServer(s.grpc, s)
	go func() {
		defer close(s.served)
		_ = s.grpc.Serve(listener) // if it ends early, the others cannot reach this worker, and say so
	}()
	return s
}

func (s *server) stop() {
	s.grpc.Stop()
	<-s.served
}

func (s *server) DoAction(action *flight.Action, stream flight.FlightService_DoActionServer) error {
	if action.GetType() != pingAction {
		return status.Error(codes.Unimplemented, "a worker has no such action")
	}
	return stream.Send(&flight.Result{Body: []byte(s.identify())})
}

func (s *server) DoExchange(stream flight.FlightService_DoExchangeServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	path := first.GetFlightDescriptor().GetPath()
	if len(path) != 1 {
		return status.Error(codes.InvalidArgument, "the first message must name a link")
	}
	closed, closeLink := context.WithCancel(stream.Context())
	defer closeLink()
	links, leave := s.meet(path[0])
	select {
	case links <- &link{stream: stream, close: closeLink}:
	case <-closed.Done():
	}
	leave()
	<-closed.Done()
	return nil
}

func (s *server) accept(ctx context.Context, name string) (*link, error) {
	links, leave := s.meet(name)
	defer leave()
	select {
	case l := <-links:
		forget := context.AfterFunc(ctx, l.close)
		closeStream := l.close
		return &link{stream: l.stream, ctx: ctx, peer: "a worker", close: func() { forget(); closeStream() }}, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *server) meet(name string) (links chan *link, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.handoff[name]
	if h == nil {
		h = &handoff{links: make(chan *link)}
		s.handoff[name] = h
	}
	h.users++
	return h.links, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if h.users--; h.users == 0 {
			delete(s.handoff, name)
		}
	}
}
