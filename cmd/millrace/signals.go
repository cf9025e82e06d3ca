package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

var (
	errInterrupted = errors.New("interrupted")
	errTerminated  = errors.New("terminated")
)

// signals gives Ctrl-C to the work that is running.
type signals struct {
	mu     sync.Mutex
	cancel context.CancelCauseFunc // nil when nothing runs, or it has been cancelled
}

// listen handles the process's signals. SIGTERM cancels the context.
func (s *signals) listen() context.Context {
	ctx, terminate := context.WithCancelCause(context.Background())
	received := make(chan os.Signal, 2)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	signal.Ignore(syscall.SIGPIPE) // a write then fails, and the job cleans up
	go func() {
		for sig := range received {
			switch {
			case sig == os.Interrupt:
				if !s.stop(errInterrupted) {
					os.Exit(exitInterrupted)
				}
			case s.stop(errTerminated):
				terminate(errTerminated)
			default:
				os.Exit(exitTerminated)
			}
		}
	}()
	return ctx
}

// stop cancels the running work, and reports whether there was any left to cancel.
func (s *signals) stop(cause error) bool {
	cancel := s.swap(nil)
	if cancel != nil {
		cancel(cause)
	}
	return cancel != nil
}

func (s *signals) swap(cancel context.CancelCauseFunc) (old context.CancelCauseFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, s.cancel = s.cancel, cancel
	return old
}

// guard runs work that the first signal cancels, and then returns the signal's error.
func (s *signals) guard(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s.swap(cancel)
	defer func() { s.swap(nil) }()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
