package inmemory

import (
	"context"
	"iter"
	"reflect"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/vector"
)

// Copier returns one subtask's function that copies a lent batch into elements that the host keeps.
type Copier[E any] func(task *connector.Task, schema vector.Schema) func(*vector.Batch) ([]E, error)

// delivery is a connector.Committer that hands over each batch's copy.
type delivery[E any] struct {
	copier  Copier[E]
	schema  vector.Schema
	deliver func(task *connector.Task, chunk []E) error
	commit  func()
}

func (d *delivery[E]) NewWriter(task *connector.Task) (connector.Writer, error) {
	copyBatch := d.copier(task, d.schema)
	return writerFunc(func(batch *vector.Batch) error {
		chunk, err := copyBatch(batch)
		if err != nil {
			return err
		}
		return d.deliver(task, chunk)
	}), nil
}

func (d *delivery[E]) Prepare() error { return nil }
func (d *delivery[E]) Abort() error   { return nil }

func (d *delivery[E]) Commit() error {
	d.commit()
	return nil
}

type writerFunc func(*vector.Batch) error

func (f writerFunc) Write(batch *vector.Batch) error { return f(batch) }
func (f writerFunc) Close() error                    { return nil }

// Collect returns a sink that sets *result when its job succeeds.
func Collect[E any](copier Copier[E], result *[]E) connector.Sink {
	return collector[E]{copier, func(all []E) { *result = all }}
}

type collector[E any] struct {
	copier Copier[E]
	finish func([]E)
}

func (collector[E]) String() string   { return "collect" }
func (collector[E]) KeepsOrder() bool { return true }

func (c collector[E]) Begin(_ context.Context, write connector.Write) (connector.Committer, error) {
	chunks := make([][][]E, write.Parallelism)
	return &delivery[E]{
		copier: c.copier, schema: write.Schema,
		deliver: func(task *connector.Task, chunk []E) error {
			chunks[task.Subtask] = append(chunks[task.Subtask], chunk)
			return nil
		},
		commit: func() { c.finish(slices.Concat(slices.Concat(chunks...)...)) },
	}, nil
}

// Stream is a sink that one goroutine of the host reads while its job runs.
type Stream[E any] struct {
	copier Copier[E]
	chunks chan []E
	cancel context.CancelFunc
	failed error // set before chunks closes
	ended  bool
}

// NewStream returns a stream for one job.
func NewStream[E any](copier Copier[E]) *Stream[E] {
	return &Stream[E]{copier: copier, chunks: make(chan []E, 2)}
}

func (s *Stream[E]) String() string { return "iterator" }

func (s *Stream[E]) Begin(_ context.Context, write connector.Write) (connector.Committer, error) {
	return &delivery[E]{copier: s.copier, schema: write.Schema, commit: func() {}, deliver: func(task *connector.Task, chunk []E) error {
		select {
		case s.chunks <- chunk:
			return nil
		case <-task.Context.Done():
			return task.Context.Err()
		}
	}}, nil
}

// Start runs the job that writes to s in the background. Stop must follow.
func (s *Stream[E]) Start(ctx context.Context, run func(context.Context) error) {
	if s.cancel = func() {}; ctx != nil { // run reports a nil one
		ctx, s.cancel = context.WithCancel(ctx)
	}
	go func() {
		defer close(s.chunks)
		s.failed = run(ctx)
	}()
}

// Next waits for more elements, and reports false when the job has ended.
func (s *Stream[E]) Next() ([]E, bool) {
	chunk, more := <-s.chunks
	s.ended = !more
	return chunk, more
}

// Err returns the job's error, once Next has reported its end.
func (s *Stream[E]) Err() error {
	if !s.ended {
		return nil
	}
	return s.failed
}

// Stop cancels the job and waits for it to end.
func (s *Stream[E]) Stop() {
	s.cancel()
	for range s.chunks {
	}
}

// copyRecords returns the Copier that makes one []T of each batch of Go values.
func copyRecords(of *rowtype.Go) Copier[reflect.Value] {
	return func(*connector.Task, vector.Schema) func(*vector.Batch) ([]reflect.Value, error) {
		return func(batch *vector.Batch) ([]reflect.Value, error) {
			return []reflect.Value{of.Append(reflect.Value{}, batch)}, nil
		}
	}
}

// CollectRecords is Collect for Go values. The result is a *[]T.
func CollectRecords(of *rowtype.Go, result reflect.Value) connector.Sink {
	return collector[reflect.Value]{copyRecords(of), func(chunks []reflect.Value) { concat(result.Elem(), chunks) }}
}

// concat sets a slice to all the chunks, which is nil if they are empty.
func concat(slice reflect.Value, chunks []reflect.Value) {
	total := 0
	for _, chunk := range chunks {
		total += chunk.Len()
	}
	slice.SetZero()
	slice.Grow(total)
	for _, chunk := range chunks {
		slice.Set(reflect.AppendSlice(slice, chunk))
	}
}

// Planner plans a job with a sink of Go values.
type Planner func(connector.Sink) (run func(context.Context) error, err error)

// All returns an iterator that plans a job, runs it, and yields what it
// writes and then any error. Leaving the loop early stops the job.
//
//go:noinline
func All[T any](ctx context.Context, plan Planner) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := eachChunk(ctx, rowtype.For[T](), plan, func(chunk any) bool {
			for _, record := range chunk.([]T) {
				if !yield(record, nil) {
					return false
				}
			}
			return true
		}); err != nil {
			yield(*new(T), err)
		}
	}
}

func eachChunk(ctx context.Context, of *rowtype.Go, plan Planner, yield func(chunk any) bool) error {
	stream := NewStream(copyRecords(of))
	run, err := plan(stream)
	if err != nil {
		return err
	}
	stream.Start(ctx, run)
	defer stream.Stop()
	for chunks, more := stream.Next(); more; chunks, more = stream.Next() {
		if !yield(chunks[0].Interface()) {
			return nil
		}
	}
	return stream.Err()
}
