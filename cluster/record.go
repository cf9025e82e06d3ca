package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/millrace/millrace/internal/spread"
)

// A job has these keys in etcd, below millrace/NAME/N/ for the program's Nth: its record, and an entry for each worker under that one's lease.
const (
	recordKey     = "record"
	workersFolder = "workers/"
	recordVersion = 1
)

// record is all that the workers agree on. It changes only by compare-and-swap.
type record struct {
	Version     int    `json:"version"`
	Lineage     string `json:"lineage"`
	Fingerprint string `json:"fingerprint"`

	// Epoch is the fencing token, and Workers those of that epoch, with the leader first.
	Epoch   int64           `json:"epoch"`
	Workers []spread.Worker `json:"workers"`
	// Over is set when one of them has ended it, and Cause says why.
	Over  bool   `json:"over,omitempty"`
	Cause string `json:"cause,omitempty"`
	// Delay is set if that was a failure of the job's own, which Failures then counts.
	Delay    *time.Duration `json:"delay_ns,omitempty"`
	Failures []time.Time    `json:"failures,omitempty"`
	// Exposed says why the job cannot start again, if it cannot.
	Exposed string         `json:"exposed,omitempty"`
	Outcome spread.Outcome `json:"outcome,omitempty"`

	Checkpoint int64 `json:"checkpoint"`
	Reserved   int64 `json:"reserved"`

	revision int64 // 0 if there is no record yet
}

func (r *record) includes(id string) bool {
	return slices.ContainsFunc(r.Workers, func(w spread.Worker) bool { return w.ID == id })
}

// entry is what a worker says of itself.
type entry struct {
	Worker      spread.Worker `json:"worker"`
	Fingerprint string        `json:"fingerprint"`
	// Ran is the last epoch that it took part in. Awaits is the one that it is ready for: it runs no task of any before.
	Ran    int64 `json:"ran"`
	Awaits int64 `json:"awaits"`
	// Reaches has the ids of the workers that have answered it since it began to wait.
	Reaches []string `json:"reaches,omitempty"`
	// Led is set if it led the job before. It then leads this one, so that a script's results come out in one place.
	Led bool `json:"led,omitempty"`

	born int64 // the revision that created it
}

// view is a job's keys at one revision.
type view struct {
	record
	entries []entry // oldest first
	at      int64
}

func (v *view) entry(id string) *entry {
	if i := slices.IndexFunc(v.entries, func(e entry) bool { return e.Worker.ID == id }); i >= 0 {
		return &v.entries[i]
	}
	return nil
}

// missing returns a worker of the epoch whose lease has ended, or nil.
func (v *view) missing() *spread.Worker {
	if i := slices.IndexFunc(v.Workers, func(w spread.Worker) bool { return v.entry(w.ID) == nil }); i >= 0 {
		return &v.Workers[i]
	}
	return nil
}

var errUnreadable = errors.New("etcd holds a key that this release cannot read")

// read adds one of the job's keys, given the revisions that created it and last changed it.
func (v *view) read(key string, value []byte, created, changed int64) (err error) {
	switch {
	case key == recordKey:
		err, v.revision = json.Unmarshal(value, &v.record), changed
		if v.Version > recordVersion {
			return fmt.Errorf("it has version %d, and this release reads %d", v.Version, recordVersion)
		}
	case strings.HasPrefix(key, workersFolder):
		e := entry{born: created}
		err = json.Unmarshal(value, &e)
		v.entries = append(v.entries, e)
	}
	return err
}

// look reads the job's keys, and makes them the member's view.
func (m *member) look(ctx context.Context) (*view, error) {
	ctx, cancel := m.bounded(ctx)
	defer cancel()
	answer, err := m.client.Get(ctx, m.prefix, clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
	if err != nil {
		return nil, err
	}
	v := &view{at: answer.Header.Revision}
	for _, kv := range answer.Kvs {
		if err := v.read(strings.TrimPrefix(string(kv.Key), m.prefix), kv.Value, kv.CreateRevision, kv.ModRevision); err != nil {
			return nil, fmt.Errorf("%w, %s: %w; use the newer release that wrote it, or another cluster name", errUnreadable, kv.Key, err)
		}
	}
	m.show(v)
	return v, nil
}

// swap replaces the record, unless it has changed since it was read.
func (m *member) swap(ctx context.Context, r record) (swapped bool, _ error) {
	r.Version = recordVersion
	text, err := json.Marshal(r)
	if err != nil {
		return false, err
	}
	ctx, cancel := m.bounded(ctx)
	defer cancel()
	key := m.prefix + recordKey
	answer, err := m.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", r.revision)).Then(clientv3.OpPut(key, string(text))).Commit()
	return err == nil && answer.Succeeded, err
}

// bounded limits one call of etcd, so that another member of it gets a turn before the lease ends.
func (c *config) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.lease/2)
}

// retryAfter is the pause before etcd, or a worker, is asked again.
const retryAfter = 200 * time.Millisecond

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
