package cluster

import (
	"context"
	"time"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/bridge"
	"github.com/millrace/millrace/internal/spread"
)

// JoinSlowly is Join for a worker that is late to read each answer on the links that it dials.
func JoinSlowly(address string, workers int) engine.Option {
	etcd, err := parseAddress(address)
	return bridge.OnCluster(slowCluster{&cluster{config: config{etcd: etcd, workers: workers, listen: "127.0.0.1:0", lease: 20 * time.Second}}}, err).(engine.Option)
}

type (
	slowCluster struct{ spread.Cluster }
	slowMember  struct{ spread.Member }
	slowNetwork struct{ spread.Network }
	slowLink    struct {
		spread.Link
		ctx context.Context
	}
)

func (c slowCluster) Join(ctx context.Context, job spread.Job) (spread.Member, error) {
	member, err := c.Cluster.Join(ctx, job)
	return slowMember{member}, err
}

func (m slowMember) Next(ctx context.Context) (*spread.Epoch, spread.Outcome, error) {
	epoch, outcome, err := m.Member.Next(ctx)
	if epoch != nil {
		epoch.Network = slowNetwork{epoch.Network}
	}
	return epoch, outcome, err
}

func (n slowNetwork) Dial(ctx context.Context, worker int, name string) (spread.Link, error) {
	link, err := n.Network.Dial(ctx, worker, name)
	return slowLink{link, ctx}, err
}

func (l slowLink) Receive(room func(size int) []byte) ([]byte, error) {
	message, err := l.Link.Receive(room)
	if !pause(l.ctx, 200*time.Millisecond, nil) {
		return nil, context.Cause(l.ctx)
	}
	return message, err
}
