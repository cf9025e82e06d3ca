package plan

import (
	"context"
	"errors"
	"sync"

	"github.com/millrace/millrace/internal/flow"
)

// Runner is the engine, as the user APIs see it.
type Runner interface {
	Run(ctx context.Context, sinks []*Node) error
	// Explain takes an engine.PlanFormat.
	Explain(sinks []*Node, format uint8) (string, error)
	// Fork returns an empty program with the same options and budget, and with
	// another parallelism unless that is 0. Unless it is nil, watch is called as
	// each job starts, with a function that counts the rows read so far.
	Fork(parallelism int, watch func(rowsRead func() int64)) *Program
	// Instrument returns an empty program with the same options and budget, for tests of users' jobs.
	Instrument(hooks Hooks) *Program
}

// Hooks let a test steer a streaming job. Each may be zero.
type Hooks struct {
	Clock flow.Clock
	// Phase is called as a checkpoint reaches each checkpoint.Phase. Its error fails the job there.
	Phase func(checkpoint int64, phase string) error
	// Unyielding is flow.Job's.
	Unyielding bool
}

// Program is the sinks declared since the last run, and their runner. It is
// the underlying type of engine.Env, so the APIs reach it by a conversion that
// outside programs cannot write.
type Program struct {
	mu     sync.Mutex
	runner Runner
	sinks  []*Node
	errs   []error
}

// NewProgram returns an empty program.
func NewProgram(runner Runner) *Program { return &Program{runner: runner} }

// Runner returns the program's runner.
func (p *Program) Runner() Runner { return p.runner }

// Add declares a sink or, if err is not nil, the failure to build one.
func (p *Program) Add(sink *Node, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.sinks = append(p.sinks, sink)
		return
	}
	for _, known := range p.errs {
		if errors.Is(known, err) {
			return
		}
	}
	p.errs = append(p.errs, err)
}

// Sinks returns what was declared. With take, the program starts afresh.
func (p *Program) Sinks(take bool) ([]*Node, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sinks, err := p.sinks, errors.Join(p.errs...)
	if take {
		p.sinks, p.errs = nil, nil
	}
	return sinks, err
}
