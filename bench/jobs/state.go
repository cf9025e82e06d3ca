package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
)

// An account's key and state take 250 bytes, and do not compress.
const (
	accountBytes  = 250
	noteWords     = 29
	gigabyteOfIDs = 1e9 / accountBytes
)

type account struct {
	Visits int64
	Note   []byte
}

// round visits every Step-th account from First up to End. Each must have had Visits before.
type round struct{ First, End, Step, Visits int64 }

type visit struct{ Key, Visits int64 }

// ledger is a running job that keeps an account for each of any number of random keys.
type ledger struct {
	*engine.Job
	rounds  chan round
	pending atomic.Int64 // visits of the current round
	visited chan struct{}
}

func startLedger(ctx context.Context, env *engine.Env) (l *ledger, err error) {
	l = &ledger{rounds: make(chan round, 1), visited: make(chan struct{}, 1)}
	visits := datastream.FlatMap(datastream.FromChannel(env, l.rounds), func(r round, emit func(visit)) {
		for id := r.First; id < r.End; id += r.Step {
			emit(visit{int64(mix(uint64(id))), r.Visits})
		}
	})
	datastream.Process(visits.KeyBy("Key"), l.open).UID("accounts").Discard()
	l.Job, err = env.Start(ctx)
	return l, err
}

func (l *ledger) open(c *datastream.Context) (datastream.Processor[visit, int64], error) {
	accounts := datastream.NewValueState[account](c, "account")
	return datastream.Processor[visit, int64]{OnRecord: func(v visit, emit func(int64)) error {
		a, _ := accounts.Get()
		if a.Visits != v.Visits {
			return fmt.Errorf("account %d has had %d visits, not %d", v.Key, a.Visits, v.Visits)
		}
		a = account{a.Visits + 1, make([]byte, 0, 8*noteWords+2)}
		for i := range int64(noteWords) {
			a.Note = binary.LittleEndian.AppendUint64(a.Note, mix(uint64(v.Key+a.Visits*noteWords+i)))
		}
		a.Note = a.Note[:cap(a.Note)]
		accounts.Set(a)
		emit(a.Visits)
		if l.pending.Add(-1) == 0 {
			l.visited <- struct{}{}
		}
		return nil
	}}, nil
}

// play returns when the round's last account is visited.
func (l *ledger) play(r round) error {
	l.pending.Store((r.End - r.First + r.Step - 1) / r.Step)
	l.rounds <- r
	select {
	case <-l.visited:
		return nil
	case <-l.Done():
		_, err := l.Wait()
		return errors.Join(errors.New("the job has ended early"), err)
	}
}

// largeState returns the peak RSS, in MiB, of making 2.5 GB of state and reading some of it back.
func largeState(ctx context.Context, env *engine.Env) (float64, error) {
	const ids = 2.5 * gigabyteOfIDs
	l, err := startLedger(ctx, env)
	if err != nil {
		return 0, err
	}
	for _, r := range []round{{0, ids, 1, 0}, {0, ids, 100, 1}} {
		if err := l.play(r); err != nil {
			return 0, err
		}
	}
	if err := l.Stop(ctx, engine.StopOptions{}); err != nil {
		return 0, err
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	var kiB float64
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kiB)
	return kiB / 1024, err
}

func withCheckpoints(env *engine.Env, backend engine.Backend) *engine.Env {
	return env.With(engine.StateBackend(backend), engine.Checkpoints("checkpoints", engine.Interval(0)))
}

// loadGigabyte starts a ledger with 1 GB of state.
func loadGigabyte(ctx context.Context, env *engine.Env, backend engine.Backend) (*ledger, error) {
	l, err := startLedger(ctx, withCheckpoints(env, backend))
	if err != nil {
		return nil, err
	}
	return l, l.play(round{0, gigabyteOfIDs, 1, 0})
}

// checkpointShare returns the median percentage of 1 GB that a checkpoint writes after 1% of the keys have changed.
func checkpointShare(ctx context.Context, env *engine.Env, backend engine.Backend) (float64, error) {
	l, err := loadGigabyte(ctx, env, backend)
	if err != nil {
		return 0, err
	}
	if err := l.Checkpoint(ctx); err != nil {
		return 0, err
	}
	shares := make([]float64, 7)
	for i := range shares {
		if err := l.play(round{int64(i), gigabyteOfIDs, 100, 1}); err != nil {
			return 0, err
		}
		if err := l.Checkpoint(ctx); err != nil {
			return 0, err
		}
		history := l.Status().Checkpoints.History
		shares[i] = 100 * float64(history[len(history)-1].NewBytes) / 1e9
	}
	fmt.Printf("percentages %.2f\n", shares)
	slices.Sort(shares)
	return shares[len(shares)/2], l.Stop(ctx, engine.StopOptions{})
}

// restore returns the seconds from starting a job on 1 GB of Pebble state until it has handled a row.
func restore(ctx context.Context, env *engine.Env) (float64, error) {
	l, err := loadGigabyte(ctx, env, engine.BackendPebble)
	if err != nil {
		return 0, err
	}
	if err := l.Stop(ctx, engine.StopOptions{}); err != nil {
		return 0, err
	}
	start := time.Now()
	if l, err = startLedger(ctx, withCheckpoints(env, engine.BackendPebble)); err != nil {
		return 0, err
	}
	if err := l.play(round{0, 1, 1, 1}); err != nil {
		return 0, err
	}
	seconds := time.Since(start).Seconds()
	return seconds, l.Stop(ctx, engine.StopOptions{})
}
