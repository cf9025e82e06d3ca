package engine

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/bridge"
)

const (
	sampleEvery = 2 * time.Second
	rateSpan    = 4 * time.Second
	pastSpan    = time.Minute
	trendLength = 150
)

// past is an attempt's last minute, from which rates and diagnoses come. It never changes: each sample makes a new one.
type past struct {
	began   time.Time
	samples []sample // oldest first, and never empty
	// shrank has the operators whose state has ever lost entries.
	shrank []int
}

type sample struct {
	time      time.Time
	operators []OperatorStatus
	chains    []ChainStatus
}

// newPast starts from no counts.
func newPast(a *attempt) *past {
	first := sample{time: time.Now()}
	for _, step := range a.Steps {
		first.operators = append(first.operators, OperatorStatus{Subtasks: unstarted(step.Parallelism)})
	}
	for _, v := range a.chains {
		first.chains = append(first.chains, ChainStatus{Tasks: make([]TaskStatus, v.head().Parallelism)})
	}
	return &past{began: first.time, samples: []sample{first}}
}

// atLeast returns the newest sample of that age, or else the oldest.
func (p *past) atLeast(age time.Duration, now time.Time) sample {
	for _, s := range slices.Backward(p.samples) {
		if now.Sub(s.time) >= age {
			return s
		}
	}
	return p.samples[0]
}

func (p *past) with(s Status) *past {
	next, last := *p, p.samples[len(p.samples)-1]
	for i := range s.Operators {
		o := &s.Operators[i]
		if o.Splits = nil; total(o, stateEntries) < total(&last.operators[i], stateEntries) && !slices.Contains(next.shrank, o.ID) {
			next.shrank = append(slices.Clip(next.shrank), o.ID)
		}
	}
	for len(next.samples) > 1 && s.Time.Sub(next.samples[1].time) >= pastSpan {
		next.samples = next.samples[1:]
	}
	next.samples = append(slices.Clip(next.samples), sample{s.Time, s.Operators, s.Chains})
	return &next
}

func total[T ~int64 | float64](o *OperatorStatus, of func(*SubtaskStatus) T) (sum T) {
	for i := range o.Subtasks {
		sum += of(&o.Subtasks[i])
	}
	return sum
}

func stateEntries(s *SubtaskStatus) int64 { return s.StateEntries }

func (s *Status) ranUntil() time.Time {
	if s.State == Running {
		return s.Time
	}
	return s.Transitions[len(s.Transitions)-1].Time
}

// countBusy takes all the time that a task has run and not waited for work.
func (s *Status) countBusy(began time.Time) {
	for _, chain := range s.Chains {
		for i := range chain.Tasks {
			t := &chain.Tasks[i]
			t.Busy = max(s.ranUntil().Sub(began)-t.Idle-t.Backpressured, 0)
		}
	}
}

func (s *Status) addRates(since sample) {
	span := s.Time.Sub(since.time).Seconds()
	if span <= 0 {
		return
	}
	for k, operator := range s.Operators {
		for i, then := range since.operators[k].Subtasks {
			now := &operator.Subtasks[i]
			now.RowsInRate, now.RowsOutRate = float64(now.RowsIn-then.RowsIn)/span, float64(now.RowsOut-then.RowsOut)/span
		}
	}
	share := func(d time.Duration) float64 { return min(max(d.Seconds()/span, 0), 1) }
	for k, chain := range s.Chains {
		for i, then := range since.chains[k].Tasks {
			now := &chain.Tasks[i]
			now.IdleLoad, now.BackpressuredLoad = share(now.Idle-then.Idle), share(now.Backpressured-then.Backpressured)
			now.BusyLoad = max(1-now.IdleLoad-now.BackpressuredLoad, 0)
		}
	}
}

func pointOf(s Status) bridge.TrendPoint {
	p := bridge.TrendPoint{Time: s.Time}
	for _, operator := range s.Operators {
		for _, subtask := range operator.Subtasks {
			if len(operator.Inputs) == 0 || operator.Kind == "Source" {
				p.ReadRate += subtask.RowsOutRate
			} else if operator.Kind == "Sink" {
				p.WriteRate += subtask.RowsInRate
			}
			p.Lag, p.Memory, p.StateOnDisk = max(p.Lag, subtask.Lag), p.Memory+subtask.Memory+subtask.StateMemory, p.StateOnDisk+subtask.StateOnDisk
		}
	}
	return p
}

// startSampling samples the job until stop is called, which waits for that.
func (j *Job) startSampling() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(sampleEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				j.sample()
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

func (j *Job) sample() {
	j.logStorageTrouble()
	if j.State() != Running {
		return
	}
	s, before := j.observe()
	if before != nil {
		j.logTroubles(s, before.samples[len(before.samples)-1])
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if before != nil && j.current.past == before {
		j.current.past = before.with(s)
		j.trend = append(j.trend[max(len(j.trend)-trendLength+1, 0):], pointOf(s))
	}
}

// logTroubles warns of each connector that has begun to retry, since nobody may be watching the status.
func (j *Job) logTroubles(s Status, last sample) {
	troubled := func(s SubtaskStatus) bool { return s.Trouble != "" }
	for k, o := range s.Operators {
		if i := slices.IndexFunc(o.Subtasks, troubled); i >= 0 && !slices.ContainsFunc(last.operators[k].Subtasks, troubled) {
			j.log(slog.LevelWarn, "a connector is in trouble, and goes on trying", slog.String("trouble", o.Subtasks[i].Trouble))
		}
	}
}
