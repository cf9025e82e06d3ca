package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/millrace/millrace/internal/flow"
)

const (
	lockName  = "millrace-lock"
	holderKey = "Millrace-Holder"
	// A lease has expired when it has been seen not to change for this many renewals. So no two clocks are compared.
	missedRenewals = 4
)

var renewEvery = time.Second

var (
	errLocked  = errors.New("it is locked by a job that is running; stop that job, or give this one a folder of its own")
	errDeposed = errors.New("another run has taken the folder's lock, which this one had stopped renewing")
)

// lease is an object that its holder keeps rewriting, each time on the condition that nobody else has.
type lease struct {
	store   *store
	address string
	holder  string
	deposed atomic.Bool

	ctx     context.Context // outlasts the job's cancellation
	stop    context.CancelFunc
	stopped chan struct{}
}

func acquire(ctx context.Context, store *store, address string) (*lease, error) {
	l := &lease{store: store, address: address, holder: rand.Text(), ctx: context.WithoutCancel(ctx), stopped: make(chan struct{})}
	tag, err := l.awaitExpiry(ctx)
	if err == nil {
		err = l.write(ctx, tag, l.holder)
	}
	if err == nil || errors.Is(err, errCondition) { // which an attempt whose answer was lost may have caused
		err = l.check(ctx)
	}
	if errors.Is(err, errDeposed) {
		err = errLocked
	}
	if err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(l.ctx)
	go func() {
		defer close(l.stopped)
		for pause(ctx, renewEvery) == nil && !l.deposed.Load() {
			_ = flow.Guard(func() error { return l.passTo(ctx, l.holder) }) // check tells what a failure has cost
		}
	}()
	return l, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// read returns no tag if there is no lease, and no holder if it was released.
func (l *lease) read(ctx context.Context) (tag, holder string, err error) {
	info, err := l.store.head(ctx, l.address)
	if errors.Is(err, fs.ErrNotExist) {
		return "", "", nil
	}
	return info.ETag, info.UserMetadata[holderKey], err
}

// awaitExpiry returns the tag of a lease that may be taken.
func (l *lease) awaitExpiry(ctx context.Context) (string, error) {
	first, holder, err := l.read(ctx)
	tag := first
	for missed := 0; err == nil && holder != "" && missed < missedRenewals; missed++ {
		if err = pause(ctx, renewEvery); err == nil {
			tag, holder, err = l.read(ctx)
		}
		if err == nil && holder != "" && tag != first {
			err = errLocked
		}
	}
	return tag, err
}

// write replaces the version with a tag. The contents only make each version's tag differ.
func (l *lease) write(ctx context.Context, tag, holder string) error {
	var options minio.PutObjectOptions
	if holder != "" {
		options.UserMetadata = map[string]string{holderKey: holder}
	}
	if tag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(tag)
	}
	return l.store.at(ctx, l.address, func(p place) error {
		contents := strings.NewReader(rand.Text())
		_, err := p.PutObject(ctx, p.bucket, p.key, contents, contents.Size(), "", "", options)
		return err
	})
}

// ownTag fails unless the lease is still this one's.
func (l *lease) ownTag(ctx context.Context) (string, error) {
	tag, holder, err := l.read(ctx)
	if err == nil && holder != l.holder {
		l.deposed.Store(true)
		err = errDeposed
	}
	return tag, err
}

func (l *lease) passTo(ctx context.Context, holder string) error {
	tag, err := l.ownTag(ctx)
	if err != nil {
		return err
	}
	return l.write(ctx, tag, holder)
}

// check asks the server whether a lease, which may be nil, has been lost.
func (l *lease) check(ctx context.Context) error {
	if err := l.knownLoss(); l == nil || err != nil {
		return err
	}
	_, err := l.ownTag(ctx)
	return err
}

func (l *lease) knownLoss() error {
	if l != nil && l.deposed.Load() {
		return errDeposed
	}
	return nil
}

// release spares the next run its wait. If that fails, the lease expires.
func (l *lease) release() {
	l.stop()
	<-l.stopped
	ctx, cancel := context.WithTimeout(l.ctx, missedRenewals*time.Second)
	defer cancel()
	if errors.Is(l.passTo(ctx, ""), errCondition) { // the last renewal was still on its way
		_ = l.passTo(ctx, "")
	}
}
