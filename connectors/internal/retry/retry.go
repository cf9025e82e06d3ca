// Package retry lets a connector outlast a server that goes away, and says so in the job's status.
package retry

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 5 * time.Second
)

// Backoff paces the attempts of one reader or writer, for one goroutine.
type Backoff struct {
	// Task gives the context and, unless it is nil, Report.
	Task *connector.Task
	// What leads reports and errors, as in "reading from orders". It holds no secret.
	What string
	// Limit is how long attempts may go on failing. Zero means until the job stops.
	Limit time.Duration

	failures int
	since    time.Time
}

// Wait reports a failed attempt, and pauses for longer with each failure in a row.
// It returns an error if the job has stopped or Limit has passed.
func (b *Backoff) Wait(cause error) error {
	ctx := b.Task.Context
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if b.failures == 0 {
		b.since = time.Now()
	}
	b.failures++
	if b.Limit > 0 && time.Since(b.since) >= b.Limit {
		return fmt.Errorf("%s: gave up after %d attempts in %v: %w", b.What, b.failures, b.Limit, cause)
	}
	b.report(fmt.Sprintf("%s: retrying after attempt %d: %v", b.What, b.failures, oneLine(cause)))

	pause := min(firstPause<<min(b.failures-1, 10), longestPause)
	timer := time.NewTimer(pause/2 + rand.N(pause/2))
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// oneLine suits an error to a job's status. A client that tries an address in several ways gives a line for each, often the same.
func oneLine(err error) string {
	lines := strings.FieldsFunc(err.Error(), func(c rune) bool { return c == '\n' || c == '\t' })
	return strings.Join(slices.Compact(lines), " ")
}

// Reset notes a success, and clears the report.
func (b *Backoff) Reset() {
	if b.failures > 0 {
		b.failures = 0
		b.report("")
	}
}

// Do calls attempt until it succeeds, Wait fails, or it returns an error that is not transient.
func (b *Backoff) Do(transient func(error) bool, attempt func() error) error {
	defer b.Reset()
	for {
		err := attempt()
		if err == nil || !transient(err) {
			return err
		}
		if err := b.Wait(err); err != nil {
			return err
		}
	}
}

func (b *Backoff) report(trouble string) {
	if b.Task.Report != nil {
		b.Task.Report(trouble)
	}
}
