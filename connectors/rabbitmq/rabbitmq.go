// Package rabbitmq reads a RabbitMQ queue and publishes to an exchange, at least once.
//
//	rabbitmq.Source("amqp://app:secret@localhost/", "orders", json.Format())
//
// It declares nothing: queues, exchanges and bindings must exist. Importing the
// package also registers the SQL connector 'rabbitmq'.
package rabbitmq

import (
	"crypto/tls"

	"github.com/millrace/millrace/connector"
)

const defaultPrefetch = 1000

// Source reads a queue for ever, in a streaming job with a declared schema. It acknowledges messages
// when the checkpoint that covers them completes or, without checkpoints, when the job has taken them.
// The uri is amqp://user:password@host:port/virtual-host, or amqps:// for TLS. The format is a [connector.MessageFormat].
func Source(uri, queue string, format connector.Format, options ...Option) connector.Source {
	return source{settings: newSettings(uri, format, options), queue: queue}
}

// Sink publishes each row as a persistent message, and waits for the broker's confirmation. One that reaches
// no queue fails the job. With the exchange "", the routing key is the name of a queue.
func Sink(uri, exchange, routingKey string, format connector.Format, options ...Option) connector.Sink {
	return sink{settings: newSettings(uri, format, options), exchange: exchange, routingKey: routingKey}
}

// Option is a choice of [Source] or [Sink].
type Option struct{ set func(*settings) }

type settings struct {
	broker
	format              connector.Format
	prefetch, consumers int
}

func newSettings(uri string, format connector.Format, options []Option) settings {
	s := settings{broker: broker{uri: uri}, format: format, prefetch: defaultPrefetch, consumers: 1}
	for _, option := range options {
		if option.set != nil {
			option.set(&s)
		}
	}
	return s
}

// TLS connects with these settings, whatever the uri's scheme.
func TLS(config *tls.Config) Option {
	return Option{func(s *settings) { s.trust = func() (*tls.Config, error) { return config.Clone(), nil } }}
}

// Prefetch sets how many messages the broker may send ahead of each consumer of a [Source]: at most 65,535, and 1,000 by default.
// Those that only wait for a checkpoint do not count.
func Prefetch(messages int) Option { return Option{func(s *settings) { s.prefetch = messages }} }

// Consumers has a [Source] read with several consumers, and so give up the queue's order.
func Consumers(n int) Option { return Option{func(s *settings) { s.consumers = n }} }
