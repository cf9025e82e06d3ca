package sort

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"flag"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

var (
	benchRows   = flag.Int("sort.rows", 2_000_000, "rows that benchmarks sort")
	benchSchema = vector.Schema{intField, textField, {Name: "payload", Type: intField.Type}}
)

// benchRowSize is the mean of the bytes that a row of benchInput takes when stored.
const benchRowSize = 45

// benchInput returns rows of a uniform key, 8 to 24 hex digits, and an ascending number.
func benchInput(n, batchRows int) (batches []*vector.Batch) {
	rng := rand.New(rand.NewPCG(8, 8))
	var random [16]byte
	var digits [32]byte
	for start := 0; start < n; start += batchRows {
		b := vector.NewBatchBuilder(nil, benchSchema)
		for i := start; i < min(n, start+batchRows); i++ {
			hex.Encode(digits[:], binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(random[:0], rng.Uint64()), rng.Uint64()))
			vector.Append(b.Columns[0], rng.Uint64())
			b.Columns[1].AppendBytes(digits[:8+rng.IntN(17)])
			vector.Append(b.Columns[2], int64(i))
		}
		batches = append(batches, b.Batch())
	}
	return batches
}

// checksum sums up rows of benchSchema, and notes whether their first column ascends.
type checksum struct {
	rows        int
	sum         uint64
	first, last int64
	unordered   bool
}

func (c *checksum) Push(b *vector.Batch) error {
	for i, k := range vector.Values[int64](b.Columns[0]) {
		if c.rows == 0 {
			c.first, c.last = k, k
		}
		c.rows, c.last, c.unordered = c.rows+1, k, c.unordered || k < c.last
		c.sum += (uint64(k) ^ uint64(crc32.ChecksumIEEE(b.Columns[1].Bytes(i)))) * (2*vector.Values[uint64](b.Columns[2])[i] + 1)
	}
	return nil
}

func requireChecksums(t *testing.T, input []*vector.Batch, parts []checksum) {
	t.Helper()
	var left checksum
	for _, b := range input {
		require.NoError(t, left.Push(b))
	}
	last := int64(math.MinInt64)
	for _, part := range parts {
		require.False(t, part.unordered || part.first < last)
		left.rows, left.sum, last = left.rows-part.rows, left.sum-part.sum, part.last
	}
	require.Zero(t, left.rows)
	require.Zero(t, left.sum)
}

var discard = flow.OutputFunc(func(*vector.Batch) error { return nil })

func BenchmarkGlobal(b *testing.B) {
	input := benchInput(*benchRows, 2048)
	for _, mode := range []struct {
		name   string
		budget int64
	}{{"memory", 1 << 40}, {"spilled", max(64<<20, int64(*benchRows)*benchRowSize/10)}} {
		for column, name := range []string{"int", "string", "presorted"} {
			b.Run(mode.name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					_, err := runGlobal(b, flowtest.NewJob(b, mode.budget, 0), by(benchSchema, column), []flow.Output{discard, discard}, deal(input, 2, 0))
					require.NoError(b, err)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N**benchRows), "ns/row")
			})
		}
	}
}

func BenchmarkTopN(b *testing.B) {
	input, job := benchInput(*benchRows, 2048), flowtest.NewJob(b, 0, 0)
	for column, name := range []string{"int", "string"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ctx, op := flowtest.NewContext(b, job, 0, 1), NewTopN(by(benchSchema, column), 100)
				err := op.Open(ctx, discard)
				for _, batch := range input {
					err = errors.Join(err, op.Push(batch))
				}
				require.NoError(b, errors.Join(err, op.Flush(flow.End), op.Close()))
				ctx.Memory.Close()
			}
		})
	}
}
