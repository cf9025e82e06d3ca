package inmemory

import (
	"cmp"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/vector"
)

// direct is a sink with nothing to commit.
type direct struct {
	name  string
	write func(task *connector.Task, batch *vector.Batch) error
}

// NoCommit completes a connector.Committer that has nothing to do when its job ends.
type NoCommit struct{}

func (NoCommit) Prepare() error { return nil }
func (NoCommit) Commit() error  { return nil }
func (NoCommit) Abort() error   { return nil }

func (d direct) String() string { return d.name }

func (d direct) Begin(context.Context, connector.Write) (connector.Committer, error) {
	return struct {
		direct
		NoCommit
	}{direct: d}, nil
}

func (d direct) NewWriter(task *connector.Task) (connector.Writer, error) {
	return writerFunc(func(batch *vector.Batch) error { return d.write(task, batch) }), nil
}

// Discard returns a sink that drops its batches.
func Discard() connector.Sink {
	return direct{"discard", func(*connector.Task, *vector.Batch) error { return nil }}
}

// ForEach returns a sink of Go values that calls a function for each.
//
//go:noinline
func ForEach[T any](name string, f func(context.Context, T) error) connector.Sink {
	return direct{name, func(task *connector.Task, batch *vector.Batch) error {
		for _, record := range vector.Records[T](batch) {
			if err := cmp.Or(f(task.Context, record), task.Context.Err()); err != nil {
				return err
			}
		}
		return nil
	}}
}

// Gather is CollectRecords for one streaming job. A restart takes back what came after its checkpoint.
func Gather(of *rowtype.Go, result reflect.Value) connector.Sink {
	return &gatherer{of: of, result: result, token: rand.Uint64()}
}

type gatherer struct {
	NoCommit
	of     *rowtype.Go
	result reflect.Value
	token  uint64 // tells this sink's committables from those of an earlier process
	parts  []gathered
}

// gathered is one subtask's writer.
type gathered struct {
	mark      mark
	of        *rowtype.Go
	records   reflect.Value
	published int
}

// mark is a committable: how many records a subtask had.
type mark struct{ Version, Token, Subtask, Count uint64 }

func (g *gatherer) String() string { return "collect" }

func (g *gatherer) Begin(_ context.Context, write connector.Write) (connector.Committer, error) {
	if len(g.parts) != write.Parallelism || !write.Checkpointed {
		g.parts = slices.Repeat([]gathered{{of: g.of, records: reflect.Zero(g.result.Type().Elem())}}, write.Parallelism)
	}
	return g, nil
}

func (g *gatherer) Recover(committables [][]byte) (err error) {
	for _, committable := range committables {
		err = cmp.Or(err, g.Publish(committable))
	}
	for i := range g.parts {
		g.parts[i].records = g.parts[i].records.Slice(0, g.parts[i].published)
	}
	return err
}

func (g *gatherer) Publish(committable []byte) error {
	var m mark
	if _, err := binary.Decode(committable, binary.LittleEndian, &m); err != nil || m.Token != g.token {
		return err
	}
	part := &g.parts[m.Subtask]
	part.published = min(max(part.published, int(m.Count)), part.records.Len())
	return nil
}

func (g *gatherer) NewWriter(task *connector.Task) (connector.Writer, error) {
	part := &g.parts[task.Subtask]
	part.mark = mark{Version: 1, Token: g.token, Subtask: uint64(task.Subtask)}
	return part, nil
}

func (g *gatherer) Commit() error {
	var chunks []reflect.Value
	for _, part := range g.parts {
		chunks = append(chunks, part.records)
	}
	concat(g.result.Elem(), chunks)
	return nil
}

func (p *gathered) Write(batch *vector.Batch) error {
	p.records = p.of.Append(p.records, batch)
	return nil
}

func (p *gathered) Prepare(bool) ([]byte, error) {
	if p.records.Len() == p.published {
		return nil, nil
	}
	p.mark.Count = uint64(p.records.Len())
	return binary.Append(nil, binary.LittleEndian, p.mark)
}

func (p *gathered) Close() error { return nil }
