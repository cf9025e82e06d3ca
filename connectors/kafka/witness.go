package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// witness is the place of one message of a transaction. Whether consumers see
// it tells how the transaction ended, when the brokers no longer remember.
type witness struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// verify fails unless a transaction whose commit was refused had committed before.
func (t *transactions) verify(prepared transaction, refusal error) error {
	if t.tolerateLoss {
		return nil
	}
	var visible bool
	err := t.atStart(t.ctx, func() (err error) {
		visible, err = t.isVisible(prepared.Witness)
		return err
	})
	const remedy = "Restore from a point before it, and raise the transaction timeout; or, to go on without its rows, " +
		"set 'tolerate-data-loss' = 'true' or give kafka.TolerateDataLoss"
	switch {
	case err != nil:
		return fmt.Errorf("the transaction %s cannot be committed (%w), and whether it was cannot be read (%s), so its rows may be lost. %s", prepared.ID, refusal, err.Error(), remedy)
	case !visible:
		return fmt.Errorf("the transaction %s expired or was aborted before it could be committed, so its rows are lost (%w). %s", prepared.ID, refusal, remedy)
	}
	return nil
}

func (t *transactions) isVisible(w witness) (bool, error) {
	c, p := *t.config, partition{w.Topic, w.Partition}
	c.topics, c.pattern, c.readCommitted = []string{w.Topic}, nil, true
	leaders, missing, err := c.leaders(t.ctx, t.client)
	if err = errors.Join(err, missing); err != nil {
		return false, err
	}
	request := c.newFetch()
	addToFetch(request, p, w.Offset, 1)
	response, err := request.RequestWith(t.ctx, t.client.Broker(int(leaders[p])))
	if err != nil {
		return false, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return false, errUnreachable
	}
	answer := response.Topics[0].Partitions[0]
	whole, _, _, err := measure(answer.RecordBatches)
	if err = errors.Join(kerr.ErrorForCode(answer.ErrorCode), err); err != nil {
		return false, err
	}
	if whole == 0 {
		return false, fmt.Errorf("an open transaction holds %s back: %w", p.ID(), kerr.ConcurrentTransactions)
	}
	s := scanner{next: w.Offset}
	s.load(chunk{answer.RecordBatches[:whole], answer.AbortedTransactions})
	messages, _, err := s.scan(nil, 1, 1, w.Offset+1)
	return len(messages) == 1, err
}
