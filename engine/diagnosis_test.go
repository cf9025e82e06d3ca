package engine_test

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/bridge"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// only returns the text of the job's one finding.
func only(t *testing.T, job *engine.Job, cause engine.Cause) string {
	t.Helper()
	findings := job.Diagnose()
	require.Len(t, findings, 1, "%v", findings)
	assert.Equal(t, cause, findings[0].Cause, findings[0].Problem)
	assert.NotEmpty(t, findings[0].Remedy)
	return findings[0].Problem
}

// feed adds rows to the partitions for each of some seconds, with the times that step gives.
func feed(seconds int64, step func(second int64) []int64, partitions ...*partition) {
	for second := range seconds {
		for _, p := range partitions {
			p.add(step(second)...)
		}
		time.Sleep(time.Second)
	}
}

func punctual(int64) []int64 { return []int64{time.Now().Unix()} }

func TestAHealthyJobHasNoFindings(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		p0, p1 := newPartition("p0"), newPartition("p1")
		job := (&windowJob{topics: live(p0, p1)}).start(t, parallelism, engine.Checkpoints(t.TempDir()))
		time.Sleep(2 * time.Minute)
		assert.Empty(t, job.Diagnose(), "idle")
		for range 90 {
			feed(1, punctual, p0, p1)
			require.Empty(t, job.Diagnose())
		}
		trend := bridge.Trend(job)
		last := trend[len(trend)-1]
		assert.InDelta(t, 2, last.ReadRate, 0.51)
		assert.InDelta(t, time.Second, last.Lag, float64(1100*time.Millisecond))
		assert.Positive(t, last.Memory)
	})
}

func TestTheDiagnosisNamesTheSplitThatHoldsTheWatermark(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		job := (&windowJob{topics: live(newPartition("p0", 1, 4, 12), newPartition("p1"))}).start(t, parallelism)
		settle()
		assert.Regexp(t, `^Split p1 of Source.* has no watermark yet.* split p0 is at 1970-01-01 00:00:11\.999`, only(t, job, engine.HeldWatermark))
	})
}

func TestTheDiagnosisNamesASplitWhoseClockIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		right, wrong := newPartition("right"), newPartition("wrong")
		job := (&windowJob{topics: live(right, wrong)}).start(t)
		feed(15, func(int64) []int64 {
			wrong.add(time.Now().Unix() - 3600)
			return punctual(0)
		}, right)
		assert.Contains(t, only(t, job, engine.HeldWatermark), "Split wrong of")
	})
}

func TestTheDiagnosisGivesTheTimeThatTheNextWindowWaitsFor(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		p := newPartition("p", 1, 4)
		job := (&windowJob{topics: live(p)}).start(t, parallelism)
		time.Sleep(15 * time.Second)
		assert.Regexp(t, `reach 1970-01-01 00:00:09\.999 UTC.* 00:00:03\.999 UTC, and no row has come`, only(t, job, engine.WaitingWindow))
		feed(15, func(int64) []int64 { return []int64{4} }, p)
		assert.Contains(t, only(t, job, engine.WaitingWindow), "without moving it")
	})
}

func TestTheDiagnosisGivesTheTimestampThatMadeRowsLate(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		now := time.Now()
		future := now.AddDate(10, 0, 0).UTC()
		job := (&windowJob{topics: live(newPartition("p", now.Unix(), future.Unix(), now.Unix()+1))}).start(t, parallelism)
		for _, wait := range []time.Duration{time.Second, 5 * time.Minute} {
			time.Sleep(wait)
			assert.Regexp(t, `late: 1 so far.* timestamp of `+future.Format(time.DateTime)+`\.000 UTC in split p of Source.* 365\d days into the future`, only(t, job, engine.LateRows))
		}
	})
}

func TestLocalTimesEastOfUTCAreNoLeapIntoTheFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inTokyo := func(int64) []int64 { return []int64{time.Now().Unix() + 9*3600} }
		p := newPartition("p", inTokyo(0)[0], inTokyo(0)[0]-300)
		job := (&windowJob{topics: live(p)}).start(t)
		feed(3, inTokyo, p)
		assert.NotContains(t, only(t, job, engine.LateRows), "future")
		feed(70, inTokyo, p)
		assert.Empty(t, job.Diagnose())
	})
}

func TestTheDiagnosisNamesBothSourcesWhenOneHoldsTheOtherBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := (&windowJob{topics: append(live(newPartition("p0", 1, 12)), live(newPartition("p1"))...)}).start(t)
		settle()
		assert.Regexp(t, `^Split p1 of Source.* split p0 of Source`, only(t, job, engine.HeldWatermark))
	})
}

func TestTheDiagnosisSaysWhereAllRowsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPartition("p")
		job := startProbe(t, live(p)[0], nil, spend(0))
		feed(50, punctual, p)
		assert.Empty(t, job.Diagnose())
		feed(20, punctual, p)
		assert.Regexp(t, `written nothing: Process.*"probe" has taken 70 rows and emitted none\.$`, only(t, job, engine.NoOutput))
		time.Sleep(2 * time.Minute)
		assert.Empty(t, job.Diagnose(), "idle")
	})
}

func TestTheDiagnosisNamesTheEmptyInputOfAJoin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, p := engine.NewEnv(engine.Parallelism(2)), newPartition("p")
		read := func(name string, p *partition) *plan.Node {
			return &plan.Node{Name: name, Op: plan.Source{Source: live(p)[0], Schema: eventSchema, Columns: []int{0, 1}}, Schema: eventSchema}
		}
		join := &plan.Node{Inputs: []*plan.Node{read("orders", p), read("rates", newPartition("empty"))}, Schema: textSchema, Op: plan.Stream{
			Title: "Join", Inputs: make([]plan.StreamInput, 2), New: func() flow.Operator { return &probe{push: spend(0)} },
		}}
		job := startInto(t, env, join)
		feed(70, punctual, p)
		assert.Regexp(t, `Join has taken 70 rows.* no row has come from Source "rates"`, only(t, job, engine.NoOutput))
	})
}

func TestLateRowsAreForgottenAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPartition("p", time.Now().Unix(), 5)
		job := (&windowJob{topics: live(p)}).start(t)
		feed(3, punctual, p)
		assert.Contains(t, only(t, job, engine.LateRows), "the last for the time 1970-01-01 00:00:05.000")
		feed(70, punctual, p)
		assert.Empty(t, job.Diagnose())
	})
}

// probe is an operator that a test gives its behaviour.
type probe struct {
	flow.Stateless
	ctx   *flow.Context
	table state.Table
	push  func(p *probe, batch *vector.Batch) error
}

func (p *probe) Open(ctx *flow.Context, _ flow.Output) (err error) {
	if p.ctx = ctx; ctx.State != nil {
		p.table, err = ctx.State.Table(state.Spec{Name: "seen", Key: eventSchema[:1], Partition: 1, Words: 1, Layout: "seen"})
	}
	return err
}

func (p *probe) Push(batch *vector.Batch) error { return p.push(p, batch) }

// spend takes that long for each row.
func spend(perRow time.Duration) func(*probe, *vector.Batch) error {
	return func(p *probe, batch *vector.Batch) error {
		select {
		case <-time.After(perRow * time.Duration(batch.Rows())):
		case <-p.ctx.Done():
		}
		return nil
	}
}

// startProbe runs the source into a probe, with the given column as its key if there is one.
func startProbe(t *testing.T, source topic, keys []int, push func(*probe, *vector.Batch) error, options ...engine.Option) *engine.Job {
	env := engine.NewEnv(append([]engine.Option{engine.Parallelism(2), engine.BatchSize(64)}, options...)...)
	read := &plan.Node{Op: plan.Source{Source: source, Schema: eventSchema, Columns: []int{0, 1}}, Schema: eventSchema}
	probed := &plan.Node{Name: "probe", Inputs: []*plan.Node{read}, Schema: textSchema, Op: plan.Stream{
		Title: "Process", Inputs: []plan.StreamInput{{Keyed: keys != nil, Keys: keys}}, New: func() flow.Operator { return &probe{push: push} },
	}}
	return startInto(t, env, probed)
}

// startInto starts the job that writes the rows of a node to a sink.
func startInto(t *testing.T, env *engine.Env, last *plan.Node) *engine.Job {
	(*plan.Program)(env).Add(&plan.Node{Op: plan.Sink{Sink: &ledger{}, Streaming: true}, Inputs: []*plan.Node{last}}, nil)
	job, err := env.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() {
		job.Cancel()
		<-job.Done()
	})
	return job
}

func backlog(keys int64) *partition {
	p := newPartition("backlog", make([]int64, 100_000)...)
	p.keys = keys
	return p
}

func TestTheDiagnosisNamesTheBottleneck(t *testing.T) {
	for _, keys := range [][]int{nil, {0}} {
		synctest.Test(t, func(t *testing.T) {
			job := startProbe(t, live(backlog(1000))[0], keys, spend(time.Millisecond))
			settle()
			assert.Regexp(t, `^Process.*"probe" is the bottleneck.* takes \d{3,4} rows a second`, only(t, job, engine.Bottleneck))
			if s := job.Status(); keys != nil {
				assert.Greater(t, s.Chains[0].Tasks[0].BackpressuredLoad+s.Chains[0].Tasks[1].BackpressuredLoad, 0.9)
				assert.Positive(t, s.Operators[1].Subtasks[0].BytesReceived)
				assert.Nil(t, s.Operators[1].HotKey)
			}
		})
	}
}

func TestASaturatedBoundedJobHasNoFindings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := startProbe(t, topic{partitions: []*partition{backlog(1000).end()}, bounded: true}, []int{0}, spend(time.Millisecond))
		settle()
		assert.Equal(t, engine.Running, job.State())
		assert.Empty(t, job.Diagnose())
	})
}

func TestTheDiagnosisNamesAHotKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := backlog(1)
		for i := range p.seconds {
			if p.seconds[i] = 42; i%5 == 0 {
				p.seconds[i] = int64(i)
			}
		}
		job := startProbe(t, live(p)[0], []int{1}, spend(time.Millisecond))
		settle()
		assert.Regexp(t, `^The key .*42.* has about (7|8)\d% of the rows of Process`, only(t, job, engine.HotKey))
	})
}

func TestTheDiagnosisNamesStateThatOnlyGrows(t *testing.T) {
	for keys, grows := range map[int64]bool{1 << 40: true, 300: false} {
		synctest.Test(t, func(t *testing.T) {
			p := newPartition("p")
			p.keys = keys
			job := startProbe(t, live(p)[0], []int{0}, func(p *probe, batch *vector.Batch) error {
				_, err := p.table.Upsert(0, batch.Columns[:1], batch.Sel, batch.Len)
				return err
			})
			feed(70, func(int64) []int64 { return make([]int64, 10) }, p)
			findings := job.Diagnose() // the first is that the probe emits nothing
			if grows {
				require.Len(t, findings, 2)
				assert.Equal(t, engine.GrowingState, findings[1].Cause)
				assert.Regexp(t, `^The state of Process.* to 700 entries`, findings[1].Problem)
			} else {
				only(t, job, engine.NoOutput)
			}
		})
	}
}

func TestTheDiagnosisSaysWhereACheckpointIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := startProbe(t, live(backlog(1000))[0], []int{0}, spend(time.Hour), engine.Checkpoints(t.TempDir(), engine.Interval(time.Second)))
		time.Sleep(31 * time.Second)
		findings := job.Diagnose()
		require.Len(t, findings, 2)
		assert.Equal(t, engine.StuckCheckpoint, findings[0].Cause)
		assert.Regexp(t, `^Checkpoint 1 has waited 30s for subtask \d, which is busy in Process.*"probe"`, findings[0].Problem)
		assert.Regexp(t, `"probe" is stuck`, findings[1].Problem)
	})
}

func TestTheDiagnosisPassesOnWhatConnectorsReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var task atomic.Pointer[connector.Task]
		job := startProbe(t, live(newPartition("p", 1))[0], nil, func(p *probe, _ *vector.Batch) error {
			task.Store(p.ctx.Task(nil))
			return nil
		})
		settle()
		task.Load().Report("the broker refuses connections")
		assert.Contains(t, only(t, job, engine.ConnectorTrouble), "the broker refuses connections")
		task.Load().Report("")
		task.Load().CountBad(3)
		assert.Contains(t, only(t, job, engine.BadRows), "3 so far")
	})
}

func TestTheDiagnosisSaysWhyAJobIsNotRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fail := func(*probe, *vector.Batch) error { return errors.New("no room") }
		job := startProbe(t, live(newPartition("p", 1))[0], nil, fail, engine.Restarts(engine.FixedDelay(1, time.Minute)), engine.Logger(slog.New(slog.DiscardHandler)))
		settle()
		assert.Regexp(t, "restarting.*no room", only(t, job, engine.NotRunning))
		<-job.Done()
		assert.Regexp(t, "has failed.*no room", only(t, job, engine.NotRunning))
	})
}
