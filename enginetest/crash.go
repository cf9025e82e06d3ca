package enginetest

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/engine"
)

// CrashTest checks that a job's output survives crashes. The test declares the job on the harness that it is given,
// captures its output, and takes its steps. It is run once undisturbed, and then for each phase of a checkpoint:
// at every step the job fails in that phase and resumes from its checkpoints, in turn at parallelism 2, 3, 1 and 1 again.
// Each run must commit the same records as the first, in any order.
//
// A job with no scripted input takes checkpoints all the time, and fails at up to 8 of them. Its sources must be bounded and resumable.
func CrashTest(t testing.TB, test func(h *Harness), options ...engine.Option) {
	t.Helper()
	run := func(c *crashes) []captured {
		t.Helper()
		h := New(t, options...)
		h.crashes = c
		if test(h); !h.finished {
			h.Finish()
		}
		return h.outputs
	}
	undisturbed := run(nil)
	if len(undisturbed) == 0 {
		t.Fatal("enginetest: there is no output to compare; call Capture")
	}
	for _, phase := range []checkpoint.Phase{checkpoint.Triggered, checkpoint.Uploaded, checkpoint.Completed, checkpoint.Committed} {
		c := &crashes{phase: phase, folder: t.TempDir()}
		outputs := run(c)
		if len(outputs) != len(undisturbed) {
			t.Fatal("enginetest: the test must capture the same streams in each run")
		}
		for i, output := range outputs {
			if differences := output.differences(undisturbed[i]); differences != "" {
				t.Fatalf("enginetest: %soutput %d differs from an undisturbed run's: %s; keep what functions remember in state, "+
					"and make results independent of the parallelism", c.describe(), i+1, differences)
			}
		}
	}
}

var errCrash = errors.New("enginetest crashed the job")

// crashes fails a job at one phase of its checkpoints. A nil one does nothing.
type crashes struct {
	phase  checkpoint.Phase
	folder string
	armed  atomic.Bool
	count  atomic.Int32
	// free is set if there are no steps to arm it.
	free bool
}

func (c *crashes) arm() {
	if c != nil {
		c.armed.Store(true)
	}
}

// options returns those of the next run.
func (c *crashes) options(scripted bool) []engine.Option {
	var interval time.Duration
	if c.free = !scripted; c.free {
		interval = time.Millisecond
	}
	options := []engine.Option{engine.Checkpoints(c.folder, engine.Interval(interval)), engine.Restarts(engine.RestartStrategy{})}
	if n := c.count.Load(); n > 0 {
		options = append(options, engine.Parallelism([...]int{1, 2, 3, 1}[n%4]))
	}
	return options
}

func (c *crashes) reach(_ int64, phase string) error {
	const mostFree = 8
	if phase == string(c.phase) && c.armed.Swap(false) {
		c.count.Add(1)
		return errCrash
	}
	if c.free && phase == string(checkpoint.Committed) && c.count.Load() < mostFree {
		c.arm()
	}
	return nil
}

func (c *crashes) describe() string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf("after %d crashes as a checkpoint was %s: ", c.count.Load(), c.phase)
}
