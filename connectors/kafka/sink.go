package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

type sink struct {
	*config
	// declared is a SQL table's schema. That of a run may be NOT NULL where this is not, which would change Avro's encoding.
	declared vector.Schema
}

func (s *sink) Begin(ctx context.Context, write connector.Write) (connector.Committer, error) {
	if s.declared != nil {
		write.Schema = s.declared
	}
	layout, err := s.newLayout(write.Schema, writableMetadata)
	switch {
	case err != nil:
		return nil, err
	case s.defaultTopic() == "" && !slices.Contains(layout.metadata, "topic"):
		return nil, errors.New("a sink with several topics needs a column for the metadata 'topic'")
	}
	err = s.withClient(func(client *kgo.Client) error {
		return s.atStart(ctx, func() error {
			_, missing, err := s.leaders(ctx, client)
			if err != nil || s.createsTopics {
				return err
			}
			return missing
		})
	})
	switch {
	case err != nil:
		return nil, err
	case s.guarantee != exactlyOnce:
		return immediate{layout}, nil
	}
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	return &transactions{
		layout: layout, ctx: ctx, client: client, checkpointed: write.Checkpointed, ids: map[string]*lease{},
		prefix: cmp.Or(s.idPrefix, "millrace") + "-" + cmp.Or(write.ID, rand.Text()) + "-",
	}, nil
}

func (c *config) withClient(use func(*kgo.Client) error) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// immediate is the output of a sink without transactions, whose messages show as they are written.
type immediate struct{ layout *layout }

func (immediate) Prepare() error { return nil }
func (immediate) Commit() error  { return nil }
func (immediate) Abort() error   { return nil }

func (c immediate) NewWriter(task *connector.Task) (connector.Writer, error) {
	encoder, err := c.layout.newEncoder(task)
	if err != nil {
		return nil, err
	}
	producer, err := c.layout.newProducer(task, task.Memory.Reserve())
	if err != nil {
		return nil, err
	}
	return &writer{encoder, producer}, nil
}
