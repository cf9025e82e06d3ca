package datastream

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/internal/typed"
)

// Read reads a source, such as one of package filesystem. The fields of T are
// the declared schema, matched to the source's columns by name. With [Row], the
// source's own schema is used, which for text formats is inferred.
func Read[T any](env *engine.Env, source connector.Source) DataStream[T] {
	return DataStream[T](typed.Read(rowtype.For[T](), (*plan.Program)(env), source).Stream())
}

// ReadTextFile reads the lines of a file, a folder, a glob, or standard input for "-".
func ReadTextFile(env *engine.Env, path string) DataStream[string] {
	return Read[string](env, files.NewSource(path, textio.Lines(), files.SourceOptions{}))
}

// FromSlice reads a slice in order, in one subtask, without copying it. It must stay unchanged
// while jobs read it. A restored job goes on from the index in its checkpoint.
func FromSlice[T any](env *engine.Env, records []T) DataStream[T] {
	return fromSequence(env, 1, func(s *inmemory.Sequence[T]) error {
		s.Slice(records)
		return nil
	})
}

var errNilChannel = errors.New("the channel is nil")

// FromChannel reads a channel, in one subtask, until it is closed. No record waits for the next.
// A channel cannot be read again, so a failure loses what was taken from it since the last checkpoint.
func FromChannel[T any](env *engine.Env, records <-chan T) DataStream[T] {
	return fromSequence(env, 1, func(s *inmemory.Sequence[T]) error {
		if s.Channel(records); records == nil {
			return errNilChannel
		}
		return nil
	})
}

// FromSeq is FromChannel for an iterator, which is ranged over once per run, on a goroutine of its own.
// One that is blocked when the job stops is left to end at its next yield. A job with checkpoints refuses it.
func FromSeq[T any](env *engine.Env, records iter.Seq[T]) DataStream[T] {
	return FromSeq2(env, typed.Infallible(records))
}

// FromSeq2 is FromSeq for an iterator whose first error fails the job.
func FromSeq2[T any](env *engine.Env, records iter.Seq2[T, error]) DataStream[T] {
	return fromSequence(env, 1, func(s *inmemory.Sequence[T]) error {
		s.Iterator(records)
		return typed.RequireFunctions(records != nil)
	})
}

// GenerateOption is a choice of [Generate].
type GenerateOption struct{ apply func(*inmemory.Generation) }

// Limit ends the stream after n records.
func Limit(n int64) GenerateOption {
	return GenerateOption{func(g *inmemory.Generation) { g.Count = n }}
}

// Rate limits the stream to so many records a second.
func Rate(perSecond float64) GenerateOption {
	return GenerateOption{func(g *inmemory.Generation) { g.Rate = cmp.Or(perSecond, math.NaN()) }}
}

// Splits generates in n subtasks, each of which takes every nth index. A restored job must
// keep n, and can change the number of subtasks with SetParallelism.
func Splits(n int) GenerateOption {
	return GenerateOption{func(g *inmemory.Generation) { g.Splits = n }}
}

// Generate gives f(0), f(1) and so on, by default without end or pause and in one subtask.
// A restored job goes on from the indexes in its checkpoint.
func Generate[T any](env *engine.Env, f func(index int64) T, options ...GenerateOption) DataStream[T] {
	g := inmemory.Generation{Count: math.MaxInt64, Splits: 1}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&g)
		}
	}
	return fromSequence(env, g.Splits, func(s *inmemory.Sequence[T]) error {
		switch {
		case g.Count < 0:
			return fmt.Errorf("the limit is %d; it cannot be negative", g.Count)
		case !(g.Rate >= 0) || math.IsInf(g.Rate, 0):
			return errors.New("the rate must be a number above 0; leave it out for no limit")
		case g.Splits < 1 || g.Splits > plan.MaxParallelism:
			return fmt.Errorf("the number of splits is %d; it must be from 1 to %d", g.Splits, plan.MaxParallelism)
		}
		s.Generate(g, f)
		return typed.RequireFunctions(f != nil)
	})
}

// fromSequence adds a source of Go values. Its parallelism is 0 for the default.
func fromSequence[T any](env *engine.Env, parallelism int, define func(*inmemory.Sequence[T]) error) DataStream[T] {
	return DataStream[T](typed.FromRecords(rowtype.For[T](), (*plan.Program)(env), parallelism, func(t *typed.Layout) (connector.Source, error) {
		s := &inmemory.Sequence[T]{Fields: t.Schema, Codec: typed.CodecOf[T](t)}
		return s, define(s)
	}).Stream())
}
