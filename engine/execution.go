package engine

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/chain"
	"github.com/millrace/millrace/exchange"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// execution is an execution graph: the parallel tasks of some chains and the
// exchanges between them. A job has one, and each superstep of an iteration another.
type execution struct {
	*attempt
	loop      *iteration // nil outside a superstep
	instances map[*optimizer.Step]*instance
	gates     map[*optimizer.Step][]*exchange.Gate
	exchanges map[output]*exchange.Exchange
}

// run runs the chains to their end, and frees what they held. A failure goes to the job.
func (x *execution) run(chains []*vertex) {
	x.instances, x.gates, x.exchanges = map[*optimizer.Step]*instance{}, map[*optimizer.Step][]*exchange.Gate{}, map[output]*exchange.Exchange{}
	var running sync.WaitGroup
	defer func() {
		running.Wait()
		x.stream.close(x.attempt)
		for _, in := range x.instances {
			x.release(in)
		}
		for _, e := range x.exchanges {
			e.Close()
		}
	}()

	var tasks []func()
	if err := flow.Guard(func() error {
		tasks = x.deploy(chains)
		return nil
	}); err != nil {
		x.fail(err)
		return
	}
	for _, task := range tasks {
		running.Go(task)
	}
	if x.stream != nil {
		x.stream.coordinate(x.attempt)
	}
}

// deploy makes the chains' shared state, exchanges and tasks.
func (x *execution) deploy(chains []*vertex) (tasks []func()) {
	included := map[*optimizer.Step]bool{}
	for _, v := range chains {
		for _, step := range v.steps {
			included[step] = true
		}
	}
	for _, step := range x.Steps {
		if included[step] {
			x.instances[step] = x.instantiate(step)
		}
	}
	for _, v := range chains {
		x.connect(v.head())
	}
	var made []*chain.Task
	for _, v := range chains {
		// Shared state is freed as soon as the last task that uses it ends.
		var used []*instance
		for _, step := range v.steps {
			for _, s := range append(slices.Clip(step.Sides), step) {
				if in := x.instances[s]; in != nil {
					used = append(used, in)
					in.users.Add(int32(x.place.Count(step.Parallelism)))
				}
			}
		}
		for subtask := range v.head().Parallelism {
			if !x.place.Here(subtask) {
				continue
			}
			task := x.newTask(v.head(), subtask)
			made = append(made, task)
			tasks = append(tasks, func() {
				exited := &x.stats[v.head()].exited[subtask]
				exited.Store(0)
				defer func() {
					exited.Store(time.Now().UnixNano())
					for _, in := range used {
						if in.users.Add(-1) == 0 {
							x.release(in)
						}
					}
				}()
				task.Run()
			})
		}
	}
	if x.stream != nil {
		x.stream.group.Store(chain.NewGroup(made))
	}
	return append(tasks, x.carriers()...)
}

func (x *execution) release(in *instance) {
	for _, closer := range in.shared {
		if err := flow.Guard(closer.Close); err != nil {
			x.fail(fmt.Errorf("freeing an operator's state: %w", err))
		}
	}
	in.shared = nil
}

// connect makes the exchanges into a chain's head.
func (x *execution) connect(head *optimizer.Step) {
	gates := exchange.NewGates(head.Parallelism)
	x.gates[head] = gates
	for i, e := range head.Inputs {
		s := spec.Exchange{Ship: e.Ship, Schema: e.From.Schema, Keys: e.Keys, Partitioner: e.Partitioner, Capacity: x.capacity}
		if op, ok := head.Op.(plan.Stream); ok {
			s.Second, s.Untimed = i == 1, op.Input(i).Untimed
		}
		if e.Ship == spec.Range {
			ranges := x.instance(e.Sample).ranges
			s.Partitioner = func(account *memory.Account, _ int) func(*vector.Batch, []int32) error {
				partition := ranges.Partitioner(account)
				return func(batch *vector.Batch, targets []int32) error {
					partition(batch, targets)
					return nil
				}
			}
		}
		x.exchanges[output{head, i}] = exchange.NewPlaced(s, e.From.Parallelism, gates, x.place)
	}
}

func (x *execution) newTask(head *optimizer.Step, subtask int) *chain.Task {
	task := &chain.Task{
		Context: flow.Context{Context: x.ctx, Job: x.shared, Subtask: subtask, Parallelism: head.Parallelism, Waits: &x.stats[head].waits[subtask]},
		Slot:    x.slots[subtask], Head: x.newStep(head, subtask), Fail: x.fail, Source: len(head.Inputs) == 0,
	}
	if x.loop != nil {
		task.Context.Superstep = x.loop.superstep
	}
	if len(head.Inputs) == 0 {
		task.Input = x.instances[head].input(subtask)
	} else {
		if task.Input = x.gates[head][subtask]; x.Streaming {
			task.Input = x.gates[head][subtask].Streaming()
		}
		task.Head = &chain.Step{Name: label(head), Metrics: &flow.Metrics{Receiver: task.Head.Metrics}, Next: []*chain.Step{task.Head}}
	}
	return task
}

// newStep makes one subtask's instance of a step and of those chained to it.
func (x *execution) newStep(step *optimizer.Step, subtask int) *chain.Step {
	s := &chain.Step{Name: label(step), Metrics: &x.stats[step].subtasks[subtask], Lends: lends(step)}
	if step.Records != nil {
		s.RecordSize = step.Records.Size
	}
	if side, ok := step.Op.(plan.SideOutput); ok {
		s.Port = side.Port
	}
	if step.StateID != "" {
		s.State = x.stream.stateOf(x.attempt, step, subtask)
	}
	if len(step.Inputs) > 0 {
		s.Operator = x.instances[step].operator(subtask)
	}
	for _, out := range x.outputs[step] {
		if out.consumer.Chained() {
			s.Next = append(s.Next, x.newStep(out.consumer, subtask))
		} else {
			metrics := &flow.Metrics{Sender: s.Metrics, Hot: &x.stats[out.consumer].hot[out.index][subtask]}
			s.Next = append(s.Next, &chain.Step{Name: label(out.consumer), Metrics: metrics, Operator: x.exchanges[out].Writer()})
		}
	}
	return s
}

// lends reports whether a step may emit rows that are much larger than the memory that it holds for them.
func lends(step *optimizer.Step) bool {
	switch op := step.Op.(type) {
	case optimizer.Source, optimizer.Join, plan.Closure:
		return step.Records == nil
	case plan.Explode:
		return len(op.Keep) > 0
	}
	return false
}

// instance finds a step's instance, which a superstep may share with the job.
func (x *execution) instance(step *optimizer.Step) *instance {
	if in := x.instances[step]; in != nil {
		return in
	}
	return x.loop.outer.instance(step)
}
