package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/retry"
)

const (
	timeout = 30 * time.Second
	// dialTimeout is shorter, since a port without TLS never answers a handshake.
	dialTimeout = 10 * time.Second
)

func (t table) parse() (*goredis.Options, error) {
	options, err := goredis.ParseURL(t.uri)
	if err != nil || options.Network != "tcp" || strings.Contains(t.uri, "?") { // err may quote the password
		return nil, errors.New("the Redis uri is not of the form redis://user:password@host:port/database; write special characters as %XX")
	}
	return options, nil
}

// client is one connection, which it makes again when that breaks. It belongs to one goroutine.
type client struct {
	table
	ctx     context.Context
	backoff retry.Backoff

	session *goredis.Client // nil while broken
	socket  net.Conn
	unwatch func() bool
}

func (t table) newClient(task *connector.Task, doing string) *client {
	return &client{table: t, ctx: task.Context, backoff: retry.Backoff{Task: task, What: doing + " " + t.String()}}
}

// open connects without retries, so that a mistake fails the job at its start.
func (t table) open(task *connector.Task, doing string) (*client, error) {
	c := t.newClient(task, doing)
	if err := c.connect(); err != nil {
		c.disconnect()
		if _, refused := errors.AsType[goredis.Error](err); !refused {
			err = fmt.Errorf("%w; check the address, and whether that port uses TLS", err)
		}
		return nil, fmt.Errorf("%s: %w", c.backoff.What, err)
	}
	return c, nil
}

// connect dials by itself, since the library would log each failure and cannot be interrupted.
func (c *client) connect() error {
	options, err := c.parse()
	if err != nil {
		return err
	}
	socket, err := c.dial(options)
	if err != nil {
		return err
	}
	c.unwatch = context.AfterFunc(c.ctx, func() { _ = socket.Close() })
	c.session = goredis.NewClient(&goredis.Options{
		Addr: options.Addr, Username: options.Username, Password: options.Password, DB: options.DB,
		Dialer:   func(context.Context, string, string) (net.Conn, error) { return struct{ net.Conn }{socket}, nil },
		Protocol: 2, DisableIdentity: true, MaxRetries: -1, PoolSize: 1, ConnMaxIdleTime: -1, ReadTimeout: timeout, WriteTimeout: timeout,
	})
	c.socket = socket
	if err := c.session.Ping(c.ctx).Err(); !goredis.HasErrorPrefix(err, "NOPERM") {
		return err
	}
	return nil
}

func (c *client) dial(options *goredis.Options) (_ net.Conn, err error) {
	var config *tls.Config
	if c.trust != nil {
		if config, err = c.trust(); err != nil {
			return nil, err
		}
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	if config = cmp.Or(config, options.TLSConfig); config == nil {
		return dialer.DialContext(c.ctx, "tcp", options.Addr)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(c.ctx, "tcp", options.Addr)
}

func (c *client) disconnect() {
	if c.session != nil {
		c.unwatch()
		_, _ = c.session.Close(), c.socket.Close() // every answer has been read, or is asked for again
		c.session = nil
	}
}

func (c *client) Close() error {
	c.disconnect()
	return nil
}

// run sends commands in one round trip, as a transaction if they are atomic. They may be sent more than once.
func (c *client) run(commands [][]any, atomic bool) (answers []goredis.Cmder, err error) {
	err = c.backoff.Do(isTransient, func() (err error) {
		if c.session == nil {
			err = c.connect()
		}
		if err == nil {
			answers, err = c.send(commands, atomic)
		}
		if err != nil {
			c.disconnect()
		}
		return err
	})
	if goredis.HasErrorPrefix(err, "MOVED") || goredis.HasErrorPrefix(err, "CROSSSLOT") {
		err = fmt.Errorf("%w; Redis Cluster is not supported", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.backoff.What, err)
	}
	return answers, nil
}

func (c *client) send(commands [][]any, atomic bool) ([]goredis.Cmder, error) {
	pipeline := c.session.Pipeline()
	if atomic {
		pipeline = c.session.TxPipeline()
	}
	for _, command := range commands {
		pipeline.Do(c.ctx, command...)
	}
	answers, err := pipeline.Exec(c.ctx)
	// A transaction's own error says only that one of its commands was refused.
	for _, answer := range answers {
		if err := answer.Err(); err != nil && !errors.Is(err, goredis.Nil) && !goredis.HasErrorPrefix(err, "EXECABORT") {
			if goredis.HasErrorPrefix(err, "WRONGTYPE") {
				err = fmt.Errorf("key %q: %w", answer.Args()[1], err)
			}
			return nil, err
		}
	}
	if errors.Is(err, goredis.Nil) {
		err = nil
	}
	return answers, err
}

// isTransient is asked only of a server that has worked before.
func isTransient(err error) bool {
	refusal, refused := errors.AsType[goredis.Error](err)
	if !refused {
		return true
	}
	code, _, _ := strings.Cut(refusal.Error(), " ")
	switch code {
	case "LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS", "TRYAGAIN", "OOM", "MISCONF":
		return true
	}
	return strings.Contains(refusal.Error(), "max number of clients")
}
