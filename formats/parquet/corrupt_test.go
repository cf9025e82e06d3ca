package parquet_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func smallFile(t testing.TB) memFile {
	schema := vector.Schema{field("n", vector.Int64), {Name: "l", Type: vector.ListOf(vector.String.Type())}}
	return write(t, schema, randomRows(schema, 30, 20), parquet.RowGroupRows(20))
}

func TestTruncatedFilesFail(t *testing.T) {
	file, q := smallFile(t), query{job: flowtest.NewJob(t, 0, 0)}
	for n := range file {
		_, err := q.try(t, file[:n])
		require.ErrorContains(t, err, "test.parquet")
	}
}

func TestADamagedByteNeverLosesARowOrChangesAPage(t *testing.T) {
	file := smallFile(t)
	q, footer := query{job: flowtest.NewJob(t, 16<<20, 0), schema: infer(t, file)}, footerOf(t, file)
	want := q.texts(t, file)
	for at := range file {
		for _, flip := range []byte{0x02, 0x80} {
			damaged := slices.Clone(file)
			damaged[at] ^= flip
			if rows, err := q.try(t, damaged); err == nil && int64(at) < footer.DataEnd {
				require.Equal(t, want, flowtest.Texts(rows), "byte %d", at)
			} else if err == nil {
				require.Len(t, rows, len(want), "byte %d", at)
			}
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	withFooter := func(footer []byte) memFile {
		return append(binary.LittleEndian.AppendUint32(append([]byte("PAR1"), footer...), uint32(len(footer))), "PAR1"...)
	}
	// A schema of 200 elements, each named "a" and with one child.
	deep := append([]byte{0x29, 0xFC, 200, 1}, bytes.Repeat([]byte{0x48, 1, 'a', 0x15, 2, 0}, 200)...)
	for want, file := range map[string]memFile{
		"encrypted":            memFile("PARE\x00\x00\x00\x00PARE"),
		"not Parquet":          memFile("name,price\nfig,3\n"),
		"its footer claims":    memFile("PAR1\xff\xff\xff\x7fPAR1"),
		"nested more than 100": withFooter(deep),
		"malformed":            withFooter(bytes.Repeat([]byte{0x1C}, 1000)),
		"ends early":           withFooter([]byte{0x49, 0xFC, 0xFF, 0xFF, 0xFF, 0xFF, 7}),
	} {
		_, err := query{}.try(t, file)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPageBeyondTheBudgetIsAnError(t *testing.T) {
	text := vector.String.Type()
	file := write(t, columnX(text), rowsOf(text, strings.Repeat("x", 3<<20)))
	_, err := query{job: flowtest.NewJob(t, 2<<20, 0)}.try(t, file)
	assert.ErrorIs(t, err, memory.ErrBudget)
}

// FuzzRead checks that any file gives an error, or vectors that can be followed.
func FuzzRead(f *testing.F) {
	byName := arrowFiles(f, arrowTable(f, 40))
	seeds := []memFile{smallFile(f)}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		seeds = append(seeds, byName[name])
	}
	for _, path := range corpus(f) {
		if data, err := os.ReadFile(path); err == nil && len(data) < 4<<10 {
			seeds = append(seeds, data)
		}
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for _, seed := range seeds {
		f.Add([]byte(seed))
		for range 5 {
			damaged := slices.Clone(seed)
			damaged[rng.IntN(len(seed))] = byte(rng.Uint32())
			f.Add([]byte(damaged))
		}
	}
	job := flowtest.NewJob(f, 8<<20, 16)
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, file := 0, memFile(data)
		err := query{job: job, ranges: within(connector.Range{})}.each(t, file, func(batch *vector.Batch) error {
			for _, v := range batch.Columns {
				require.Equal(t, batch.Len, v.Len)
				vector.NewBuilder(nil, v.Type).AppendRows(v, batch.Selected())
			}
			if rows += batch.Len; rows > 10_000 {
				return os.ErrClosed
			}
			return nil
		})
		if err == nil {
			parquet.Format().(connector.FormatEstimator).Estimate(t.Context(), file, infer(t, file))
		}
	})
}
