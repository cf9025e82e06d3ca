// Package cluster runs a program on several machines. Each runs the same binary, with one more option:
//
//	env := engine.NewEnv(cluster.Join("etcd://127.0.0.1:2379/orders", cluster.Workers(3)))
//
// etcd holds the membership, the leader and the latest checkpoint, and rows travel over Arrow Flight.
// A worker listens only while it has a job. docs/cluster.md is the manual.
package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/bridge"
	"github.com/millrace/millrace/internal/spread"
)

const (
	defaultLease = 5 * time.Second
	shortest     = 2 * time.Second // the least lease that etcd grants, as it is usually set up
)

// Option is a setting of [Join].
type Option struct{ apply func(*config) error }

type config struct {
	etcd              address
	workers           int
	listen, advertise string
	lease             time.Duration
	identity          string
	returnsOnce       bool
	etcdTLS           *tls.Config
	security
}

// Join makes the environment's jobs run on the cluster at an address, etcd://HOST:PORT/NAME. Several hosts
// are parted by commas, USER:PASSWORD@ may precede them, and etcds:// reaches them over TLS.
//
// The name stands for one run of one program: a job that has finished under it is not run again.
// Every worker must start the same jobs in the same order, one at a time.
func Join(address string, options ...Option) engine.Option {
	c := &cluster{config: config{workers: 1, listen: "127.0.0.1:0", lease: defaultLease}}
	var err error
	c.etcd, err = parseAddress(address)
	for _, option := range options {
		if option.apply != nil {
			err = errors.Join(err, option.apply(&c.config))
		}
	}
	return bridge.OnCluster(c, cmp.Or(err, c.check())).(engine.Option)
}

func (c *config) check() error {
	if c.etcdTLS != nil && !c.etcd.secure {
		return errors.New("etcd has TLS settings, and its address starts with etcd://; write etcds://")
	}
	for _, address := range []string{c.listen, cmp.Or(c.advertise, c.listen)} {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("a worker's address is HOST:PORT: %w", err)
		}
		if err := c.allows(address); err != nil {
			return err
		}
	}
	if host, port, _ := net.SplitHostPort(c.advertise); c.advertise != "" && (host == "" || net.ParseIP(host).IsUnspecified() || cmp.Or(port, "0") == "0") {
		return fmt.Errorf("nobody can connect to %s; advertise a host and a port at which the others reach this worker", c.advertise)
	}
	return nil
}

// Workers sets how many to wait for at the first start. The default is 1. Later the job goes on with those that there are.
func Workers(n int) Option {
	return Option{func(c *config) error {
		if c.workers = n; n < 1 {
			return fmt.Errorf("the number of workers is %d; it must be at least 1", n)
		}
		return nil
	}}
}

// Listen sets the HOST:PORT on which this worker takes the others' connections. The default
// is a free port of 127.0.0.1. Any address but a loopback one needs [TLS].
func Listen(address string) Option {
	return Option{func(c *config) error {
		c.listen = address
		return nil
	}}
}

// Advertise sets the HOST:PORT that the others connect to. The default is the one listened on
// or, if that is every interface, this machine's address on its route to etcd.
func Advertise(address string) Option {
	return Option{func(c *config) error {
		c.advertise = address
		return nil
	}}
}

// Lease sets how long a worker may be silent before the others go on without it, in whole seconds. The default is 5 s.
func Lease(d time.Duration) Option {
	return Option{func(c *config) error {
		if c.lease = d; d < shortest || d%time.Second != 0 {
			return fmt.Errorf("the lease is %s; it must be whole seconds, and at least %s", d, shortest)
		}
		return nil
	}}
}

// Identity adds text to the fingerprint that workers compare, which otherwise covers the binary and the plan.
// Give it whatever else decides what the program computes, such as its configuration.
func Identity(text string) Option {
	return Option{func(c *config) error {
		c.identity = text
		return nil
	}}
}

// ResultsOnLeader gives the rows that a job returns to its program, as Collect does, to the leader
// alone, and none to the others. By default every worker gets all, so that their programs go on alike.
func ResultsOnLeader() Option {
	return Option{func(c *config) error {
		c.returnsOnce = true
		return nil
	}}
}

// cluster is a spread.Cluster.
type cluster struct {
	config
	times atomic.Int64 // that this program has asked for

	mu   sync.Mutex
	busy bool
	jobs int // that this program has started
	last standing
}

// standing is a worker's part in an epoch. That in the last of one job shapes the first of the next.
type standing struct {
	workers int
	led     bool
}

func (c *cluster) ReturnsOnce() bool { return c.returnsOnce }

func (c *cluster) Join(ctx context.Context, job spread.Job) (spread.Member, error) {
	c.mu.Lock()
	if c.busy {
		c.mu.Unlock()
		return nil, errors.New("a cluster runs one job at a time, and this program has another running; wait for that, or give each job a cluster name of its own")
	}
	c.busy, c.jobs = true, c.jobs+1
	m := &member{config: &c.config, job: job, before: c.last, prefix: fmt.Sprint(c.etcd.prefix(), c.jobs, "/")}
	c.mu.Unlock()
	m.onClose = func(last standing) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.busy, c.last = false, last
	}
	if err := m.open(ctx); err != nil {
		m.Close()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.jobs-- // another try is at the same job
		return nil, fmt.Errorf("cannot join the cluster %s: %w", c.etcd, err)
	}
	return m, nil
}
