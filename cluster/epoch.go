package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/millrace/millrace/internal/spread"
)

const (
	keptFailures = 1024
	longestCause = 16 << 10
)

var errDeposed = fmt.Errorf("%w: the other workers have gone on without this one", spread.ErrLost)

// epoch is one that this worker runs, and its spread.Ledger.
type epoch struct {
	member  *member
	number  int64
	network *network
	cancel  context.CancelCauseFunc
}

func (m *member) enter(v *view) *spread.Epoch {
	ctx, cancel := context.WithCancelCause(m.ctx)
	e := &epoch{member: m, number: v.Epoch, cancel: cancel, network: &network{
		config: m.config, server: m.server, prefix: fmt.Sprintf("%s/%d/", v.Lineage, v.Epoch), workers: v.Workers, connections: map[int]*grpc.ClientConn{},
	}}
	m.mu.Lock()
	m.epoch = e
	held := m.held
	self := slices.IndexFunc(v.Workers, func(w spread.Worker) bool { return w.ID == held.workerID() })
	if e.review(m.view); self < 0 || time.Now().After(held.until) {
		e.lose(errors.New("this worker's lease may have ended"))
	}
	m.mu.Unlock()
	m.ran, m.last, m.said = v.Epoch, standing{len(v.Workers), self == 0}, nil
	m.say(slog.LevelInfo, "running on a cluster", slog.Int64("epoch", v.Epoch), slog.Int("workers", len(v.Workers)), slog.String("leader", v.Workers[0].Address))
	return &spread.Epoch{
		Context: ctx, Number: v.Epoch, Workers: v.Workers, Self: max(self, 0), Lineage: v.Lineage,
		Checkpoint: v.Checkpoint, Reserved: v.Reserved, Window: m.window, Network: e.network, Ledger: e,
	}
}

func (m *member) leaveEpoch() {
	m.mu.Lock()
	e := m.epoch
	m.epoch = nil
	m.mu.Unlock()
	if e != nil {
		e.lose(errors.New("the epoch is over"))
		e.network.close()
	}
}

func (e *epoch) lose(why error) { e.cancel(fmt.Errorf("%w: %w", spread.ErrLost, why)) }

// review ends the epoch if a view says that it is over.
func (e *epoch) review(v *view) {
	switch gone := v.missing(); {
	case v.Epoch != e.number:
		e.cancel(errDeposed)
	case gone != nil:
		e.lose(fmt.Errorf("the worker at %s is gone", gone.Address))
	case v.Over || v.Outcome != spread.Unsettled:
		e.lose(errors.New(cmp.Or(strings.TrimPrefix(v.Cause, spread.ErrLost.Error()+": "), "another worker has ended the epoch")))
	}
}

// amend changes the record, provided that it is still this epoch's when the change lands. It waits for an etcd that is away.
func (e *epoch) amend(ctx context.Context, change func(*record)) error {
	for ctx.Err() == nil {
		v, err := e.member.look(ctx)
		if errors.Is(err, errUnreadable) {
			return err
		}
		if err == nil && (v.Epoch != e.number || v.Outcome != spread.Unsettled) {
			return errDeposed
		}
		if err == nil {
			var swapped bool
			r := v.record
			change(&r)
			if swapped, err = e.member.swap(ctx, r); swapped {
				return nil
			}
		}
		if err != nil {
			pause(ctx, retryAfter, nil)
		}
	}
	return context.Cause(ctx)
}

func (e *epoch) Reserve(ctx context.Context, id int64) error {
	return e.amend(ctx, func(r *record) { r.Reserved = max(r.Reserved, id) })
}

func (e *epoch) Complete(ctx context.Context, id int64) error {
	return e.amend(ctx, func(r *record) { r.Checkpoint = id })
}

func (e *epoch) Expose(ctx context.Context, reason string) error {
	return e.amend(ctx, func(r *record) { r.Exposed = cmp.Or(r.Exposed, reason) })
}

func (e *epoch) AwaitNewcomer(ctx context.Context) error {
	m := e.member
	for {
		v, changed := m.current()
		for _, newcomer := range v.entries {
			if !v.includes(newcomer.Worker.ID) && newcomer.Awaits > e.number && newcomer.Fingerprint == m.fingerprint &&
				!slices.ContainsFunc(v.Workers, func(w spread.Worker) bool { return !slices.Contains(newcomer.Reaches, w.ID) }) &&
				m.ping(ctx, newcomer.Worker) == nil {
				return nil
			}
		}
		if !pause(ctx, time.Second, changed) {
			return context.Cause(ctx)
		}
	}
}

func (e *epoch) End(ctx context.Context, outcome spread.Outcome, cause error) error {
	e.member.leaveEpoch()
	text := ""
	if cause != nil {
		text = strings.ToValidUTF8(cause.Error()[:min(len(cause.Error()), longestCause)], "?")
	}
	err := e.amend(ctx, func(r *record) {
		r.Over, r.Outcome, r.Cause = true, outcome, cmp.Or(r.Cause, text)
		if outcome != spread.Unsettled {
			r.Cause = text
		} else if cause != nil && !errors.Is(cause, spread.ErrLost) && r.Delay == nil {
			e.countFailure(r, text)
		}
	})
	if v, _ := e.member.current(); cause != nil && outcome == spread.Unsettled && v.Outcome == spread.Unsettled {
		e.member.say(slog.LevelWarn, "the job was interrupted", slog.String("error", text))
	}
	if errors.Is(err, errDeposed) {
		return nil
	}
	return err
}

// countFailure applies the restart strategy, once for an epoch.
func (e *epoch) countFailure(r *record, cause string) {
	r.Failures = append(slices.Clone(r.Failures[max(len(r.Failures)-keptFailures+1, 0):]), time.Now())
	delay, again := e.member.job.Retry(r.Failures)
	if r.Delay, r.Cause = &delay, cause; !again {
		r.Outcome, r.Cause = spread.Failed, fmt.Sprintf("%s (after %d restarts)", cause, len(r.Failures)-1)
	}
}
