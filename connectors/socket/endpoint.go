package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/millrace/millrace/connector"
)

// endpoint is what a source and a sink have in common.
type endpoint struct {
	address string
	format  connector.Format
}

func (e endpoint) String() string { return fmt.Sprintf("socket %s (%s)", e.address, e.format) }

func (e endpoint) Changelog() connector.Changelog {
	if updating, ok := e.format.(connector.Updating); ok {
		return updating.Changelog()
	}
	return connector.Append
}

const (
	dialTimeout  = 10 * time.Second
	shortestWait = 50 * time.Millisecond
	longestWait  = 5 * time.Second
)

var errClosed = errors.New("the server closed the connection")

func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", e.address)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("cannot connect to %s: %w; start the server first, as with nc -lk PORT", e.address, err))
	}
	return conn, nil
}

// redial connects again after a trouble, for as long as that takes. It doubles
// the wait before each try, and leaves it to a connection that works to clear it.
func (e endpoint) redial(ctx context.Context, report func(string), wait *time.Duration, trouble error) (net.Conn, error) {
	for {
		*wait = min(max(2**wait, shortestWait), longestWait)
		report(fmt.Sprintf("reconnecting to %s in %s: %v", e.address, *wait, trouble))
		select {
		case <-time.After(*wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		conn, err := e.dial(ctx)
		if trouble = err; err == nil {
			report("")
			return conn, nil
		}
	}
}

func reporter(task *connector.Task) func(string) {
	if task.Report == nil {
		return func(string) {}
	}
	return task.Report
}
