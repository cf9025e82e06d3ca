// Package formattest reads and writes formats in memory, for their tests.
package formattest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Name is the name of every file here.
const Name = "sample"

// Stream is a file that can only be read from its start.
type Stream []byte

func (Stream) Name() string { return Name }

func (s Stream) Open(context.Context) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(s)), nil
}

// Random is a file that can be read at any offset.
type Random struct{ Stream }

func (r Random) Size() int64 { return int64(len(r.Stream)) }

func (r Random) OpenAt(context.Context) (connector.ReaderAtCloser, error) {
	return struct {
		io.ReaderAt
		io.Closer
	}{bytes.NewReader(r.Stream), io.NopCloser(nil)}, nil
}

// Both returns data as each kind of file.
func Both(data []byte) []connector.File { return []connector.File{Random{data}, Stream(data)} }

// Scan reads a file. The zero value infers the schema and takes all columns.
type Scan struct {
	Schema      vector.Schema
	Columns     []int
	BatchRows   int
	Parallelism int
	Budget      int64
}

// Each visits the batches of all splits in order. It fails if the budget is exceeded.
func (s Scan) Each(format connector.Format, file connector.File, visit func(*vector.Batch) error) (err error) {
	ctx := context.Background()
	if s.Schema == nil {
		if s.Schema, err = format.Infer(ctx, []connector.File{file}); err != nil {
			return err
		}
	}
	if s.Columns == nil {
		for i := range s.Schema {
			s.Columns = append(s.Columns, i)
		}
	}
	splits, err := format.Splits(ctx, file, s.Schema, connector.Scan{Columns: s.Columns, Parallelism: cmp.Or(s.Parallelism, 2)})
	for i := 0; err == nil && i < len(splits); i++ {
		err = s.read(splits[i], visit)
	}
	return err
}

func (s Scan) read(split connector.Split, visit func(*vector.Batch) error) (err error) {
	budget := memory.NewBudget(cmp.Or(s.Budget, 16<<20))
	task := &connector.Task{
		Context: context.Background(), Parallelism: 1, Memory: budget.NewAccount("reader", memory.AnyNode),
		BatchRows: cmp.Or(s.BatchRows, 2048), BatchBytes: int(min(budget.Limit()/256, 256<<10)),
	}
	defer task.Memory.Close()
	reader, err := split.Open(task)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, reader.Close()) }()
	for {
		b, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case b.Len > task.BatchRows:
			return fmt.Errorf("a batch of %d rows", b.Len)
		}
		if err := cmp.Or(budget.Check(), visit(b)); err != nil {
			return err
		}
	}
}

// Rows returns the rows as text.
func (s Scan) Rows(format connector.Format, file connector.File) (texts []string, err error) {
	err = s.Each(format, file, func(b *vector.Batch) error {
		texts = append(texts, flowtest.Texts(flowtest.Rows(b))...)
		return nil
	})
	return texts, err
}

// Write returns a file of the rows, which several writers with a small budget share.
func Write(t testing.TB, format connector.Format, schema vector.Schema, rows []flowtest.Row, writers, batchRows int) []byte {
	var file bytes.Buffer
	encoder, err := format.NewEncoder(&file, schema)
	require.NoError(t, err)
	job := flowtest.NewJob(t, 4<<20, batchRows)
	var running sync.WaitGroup
	for i := range writers {
		writer, err := encoder.NewWriter(flowtest.NewTask(t, job, i, writers))
		require.NoError(t, err)
		running.Go(func() {
			share := rows[len(rows)*i/writers : len(rows)*(i+1)/writers]
			for _, b := range flowtest.Batches(rand.New(rand.NewPCG(1, uint64(i))), schema, share, batchRows) {
				assert.NoError(t, writer.Write(b))
			}
			assert.NoError(t, writer.Close())
		})
	}
	running.Wait()
	require.NoError(t, encoder.Finish())
	require.NoError(t, job.Budget.Check())
	return file.Bytes()
}

// AllTypes returns a nullable and a NOT NULL column of each type.
func AllTypes() (schema vector.Schema) {
	for i, t := range flowtest.Types() {
		schema = append(schema, vector.Field{Name: fmt.Sprint("a", i), Type: t, Nullable: true}, vector.Field{Name: fmt.Sprint("b", i), Type: t})
	}
	return schema
}

// RequireFlipsKeepRowCount changes each byte of a file in turn. Reading must then
// name the file in an error, or give as many rows as before.
func RequireFlipsKeepRowCount(t *testing.T, format connector.Format, data []byte, rows int) {
	for at := range data {
		for i, mask := range []byte{0xFF, 1 << (at % 8)} {
			data[at] ^= mask
			count := 0
			err := Scan{}.Each(format, Both(data)[(at/8+i)%2], func(b *vector.Batch) error {
				count += len(flowtest.Rows(b))
				return nil
			})
			data[at] ^= mask
			if err == nil {
				require.Equal(t, rows, count, "byte %d, mask %x", at, mask)
			} else {
				require.ErrorContains(t, err, Name)
				require.NotErrorIs(t, err, io.EOF)
			}
		}
	}
}

// Fuzz reads arbitrary files, up to a number of values that a few bytes may exceed.
func Fuzz(f *testing.F, format connector.Format) {
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range Both(data) {
			batches := 0
			err := Scan{BatchRows: 64, Budget: 1 << 20}.Each(format, file, func(b *vector.Batch) error {
				if batches++; batches > 100 {
					return io.ErrShortBuffer
				}
				require.Len(t, flowtest.Rows(b), b.Len)
				return nil
			})
			require.NotErrorIs(t, err, io.EOF)
		}
	})
}
