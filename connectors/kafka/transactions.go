package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/retry"
)

const transactionVersion = 1

// transaction is all that another process needs to commit it.
type transaction struct {
	Version  int     `json:"version"`
	ID       string  `json:"id"`
	Producer int64   `json:"producer"`
	Epoch    int16   `json:"epoch"`
	Witness  witness `json:"witness"`
}

func parseTransaction(committable []byte) (t transaction, err error) {
	err = json.Unmarshal(committable, &t)
	switch {
	case t.Version > transactionVersion:
		return t, fmt.Errorf("the Kafka transaction has format %d, and this release reads up to %d; upgrade Millrace", t.Version, transactionVersion)
	case err != nil || t.ID == "":
		return t, errors.New("the checkpoint's output is not a Kafka transaction; restore with the sink that wrote it")
	}
	return t, nil
}

// lease is a transactional id that is in use. Beginning another transaction under it would fence this one, so
// it is kept until a checkpoint that no longer holds it is complete. Its times are ticks of transactions.clock, or 0.
type lease struct {
	task                *connector.Task
	prepared, published int
}

// transactions is one run's output of an exactly-once sink.
type transactions struct {
	*layout
	ctx          context.Context
	client       *kgo.Client
	prefix       string // of the ids of this sink, in every run of the job
	checkpointed bool

	mu    sync.Mutex
	clock int
	ids   map[string]*lease
	// last has what closed writers leave for Commit, in a job without checkpoints.
	last []transaction
}

// lease returns a subtask's first free id.
func (t *transactions) lease(task *connector.Task) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for slot := 0; ; slot++ {
		if id := fmt.Sprintf("%s%d-%d", t.prefix, task.Subtask, slot); t.ids[id] == nil {
			t.ids[id] = &lease{task: task}
			return id
		}
	}
}

func (t *transactions) notePrepared(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clock++
	t.ids[id].prepared = t.clock
}

func (t *transactions) Publish(committable []byte) error {
	prepared, err := parseTransaction(committable)
	if err != nil {
		return err
	}
	return t.publish(prepared)
}

func (t *transactions) publish(prepared transaction) error {
	t.mu.Lock()
	own := t.ids[prepared.ID]
	t.mu.Unlock()
	backoff := retry.Backoff{Task: &connector.Task{Context: t.ctx, Report: own.task.Report}, What: "committing the transaction " + prepared.ID}
	if err := backoff.Do(isTransient, func() error { return t.end(t.ctx, prepared, true) }); isForgotten(err) {
		if err := t.verify(prepared, err); err != nil {
			return err
		}
	} else if err != nil {
		return fmt.Errorf("%s: %w", backoff.What, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.ids, func(_ string, other *lease) bool { return other.published > 0 && other.published < own.prepared })
	t.clock++
	own.published = t.clock
	return nil
}

// end commits or aborts. Committing again succeeds, until the id is used for another transaction or expires.
func (t *transactions) end(ctx context.Context, which transaction, commit bool) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = which.ID, which.Producer, which.Epoch, commit
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// abandon aborts if it can. If not, the next run or the transaction's timeout does.
func (t *transactions) abandon(which transaction) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), farewell)
	defer cancel()
	_ = t.end(ctx, which, false)
}

// isForgotten reports a refusal to commit that does not tell whether the transaction committed earlier.
func isForgotten(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) ||
		errors.Is(err, kerr.InvalidTxnState) || errors.Is(err, kerr.InvalidProducerIDMapping)
}

func (t *transactions) Recover(committables [][]byte) error {
	doubtful := map[transaction]error{}
	for _, committable := range committables {
		prepared, err := parseTransaction(committable)
		if err != nil {
			return err
		}
		if err := t.atStart(t.ctx, func() error { return t.end(t.ctx, prepared, true) }); isForgotten(err) {
			doubtful[prepared] = err
		} else if err != nil {
			return fmt.Errorf("committing the transaction %s: %w", prepared.ID, err)
		}
		t.clock++
		t.ids[prepared.ID] = &lease{published: t.clock}
	}
	if err := t.atStart(t.ctx, t.abortLeftovers); err != nil {
		return fmt.Errorf("aborting the transactions of earlier runs, which needs Kafka 3.0 or later: %w", err)
	}
	for prepared, refusal := range doubtful { // last, since a leftover would hide their messages
		if err := t.verify(prepared, refusal); err != nil {
			return err
		}
	}
	return nil
}

// abortLeftovers fences this sink's transactions that are not complete, of whichever subtask, and so also a run that is still alive.
func (t *transactions) abortLeftovers() error {
	list := kmsg.NewPtrListTransactionsRequest()
	list.StateFilters = []string{"Ongoing", "Empty"}
	listed, err := list.RequestWith(t.ctx, t.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(listed.ErrorCode); err != nil {
		return err
	}
	for _, state := range listed.TransactionStates {
		if !strings.HasPrefix(state.TransactionalID, t.prefix) {
			continue
		}
		fence := kmsg.NewPtrInitProducerIDRequest()
		fence.TransactionalID, fence.TransactionTimeoutMillis = &state.TransactionalID, int32(t.transactionTimeout.Milliseconds())
		fenced, err := fence.RequestWith(t.ctx, t.client)
		if err == nil {
			err = kerr.ErrorForCode(fenced.ErrorCode)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", state.TransactionalID, err)
		}
	}
	return nil
}

func (t *transactions) Prepare() error { return nil }

func (t *transactions) Commit() error {
	for ; len(t.last) > 0; t.last = t.last[1:] {
		if err := t.publish(t.last[0]); err != nil {
			return err
		}
	}
	t.client.Close()
	return nil
}

func (t *transactions) Abort() error {
	for ; len(t.last) > 0; t.last = t.last[1:] {
		t.abandon(t.last[0])
	}
	t.client.Close()
	return nil
}
