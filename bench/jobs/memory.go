package main

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/formats/parquet"
)

type keyed[K any] struct {
	Key   K
	Value int64
}

// combined is a row of a join, with a value of each side, or of a group-by, with its sum and count.
type combined[K any] struct {
	Key           K
	First, Second int64
}

func inMemory(ctx context.Context, env *engine.Env, job string) error {
	if shape, ok := strings.CutSuffix(job, "-int"); ok {
		return byKey[int64](ctx, env, shape, "int", "k")
	}
	if shape, ok := strings.CutSuffix(job, "-string"); ok {
		return byKey[string](ctx, env, shape, "string", "s")
	}
	return errNoJob
}

func byKey[K any](ctx context.Context, env *engine.Env, shape, keyType, sortColumn string) error {
	operation, size, _ := strings.Cut(shape, "-")
	file, key, value := "memory/facts.parquet", operation+"_"+size+"_"+keyType, "v"
	if shape == "sort" {
		file, key, value = "sort/x.parquet", sortColumn, "payload"
	} else if operation != "join" && operation != "group" {
		return errNoJob
	}
	facts, err := load[K](ctx, env, file, key, value)
	if err != nil {
		return err
	}
	switch operation {
	case "sort":
		return materialize(ctx, env, true, func() dataset.DataSet[keyed[K]] {
			return dataset.FromArrow[keyed[K]](env, facts...).OrderBy(expr.Asc("Key"))
		})
	case "group":
		return materialize(ctx, env, false, func() dataset.DataSet[combined[K]] {
			groups := dataset.FromArrow[keyed[K]](env, facts...).GroupBy("Key")
			return dataset.Aggregate[combined[K]](groups, expr.Sum(expr.Col("Value")).As("First"), expr.CountRows().As("Second"))
		})
	}
	dimension, err := load[K](ctx, env, "memory/"+size+".parquet", "key_"+keyType, "w")
	if err != nil {
		return err
	}
	return materialize(ctx, env, false, func() dataset.DataSet[combined[K]] {
		pairs := dataset.Join(dataset.FromArrow[keyed[K]](env, facts...), dataset.FromArrow[keyed[K]](env, dimension...), dataset.On("Key"))
		return dataset.Project[combined[K]](pairs, expr.Col("Left.Key").As("Key"), expr.Col("Left.Value").As("First"), expr.Col("Right.Value").As("Second"))
	})
}

func load[K any](ctx context.Context, env *engine.Env, file, key, value string) ([]arrow.RecordBatch, error) {
	return dataset.Project[keyed[K]](read(env, file, parquet.Format()), expr.Col(key).As("Key"), expr.Col(value).As("Value")).CollectArrow(ctx)
}

// materialize times the planning and collecting of a query, and then writes its checksum.
func materialize[T any](ctx context.Context, env *engine.Env, sorted bool, query func() dataset.DataSet[T]) error {
	runtime.GC() // of what loading left
	var records []arrow.RecordBatch
	err := timed(func() (err error) {
		records, err = query().CollectArrow(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if *explain { // CollectArrow gives no counts, so these are of a second run
		query().Write(&checksumSink{})
		if err := execute(ctx, env); err != nil {
			return err
		}
	}
	var rows int64
	var sum atomic.Uint64
	var workers sync.WaitGroup
	for _, record := range records {
		position := rows
		workers.Go(func() { sum.Add(digestRows(record, position, sorted)) })
		rows += record.NumRows()
	}
	workers.Wait()
	return writeChecksum(rows, sum.Load())
}

// digestRows adds up what the scripts in peers/duckdb do: 32 bits of the MD5 of
// each row as text and, if sorted, of each key with its position.
func digestRows(record arrow.RecordBatch, position int64, sorted bool) (sum uint64) {
	digest := func(text []byte) uint64 {
		hash := md5.Sum(text)
		return uint64(binary.LittleEndian.Uint32(hash[:]))
	}
	var text []byte
	for row := range int(record.NumRows()) {
		text = appendCell(text[:0], record.Column(0), row)
		if sorted {
			sum += digest(strconv.AppendInt(append(text, ','), position+int64(row), 10))
		}
		for _, column := range record.Columns()[1:] {
			text = appendCell(append(text, ','), column, row)
		}
		sum += digest(text)
	}
	return sum
}

func appendCell(text []byte, column arrow.Array, row int) []byte {
	if integers, ok := column.(*array.Int64); ok && integers.IsValid(row) {
		return strconv.AppendInt(text, integers.Value(row), 10)
	}
	return append(text, column.ValueStr(row)...)
}
