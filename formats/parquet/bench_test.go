package parquet_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

// benchFile returns TPC-H's lineitem if the peers' data has it, and otherwise random rows.
func benchFile(b *testing.B) memFile {
	file, err := os.ReadFile(filepath.Join(peersDir(), "data", "tpch", "lineitem.parquet"))
	if err != nil {
		file = write(b, allTypes(), randomRows(allTypes(), 20_000, 5000))
	}
	b.SetBytes(int64(len(file)))
	b.ReportAllocs()
	return file
}

func BenchmarkRead(b *testing.B) {
	file, job := benchFile(b), flowtest.NewJob(b, 0, 0)
	flowtest.NewTask(b, job, 0, 1) // an open account keeps freed pages cached, as in a job
	for b.Loop() {
		require.NoError(b, query{job: job}.each(b, file, func(*vector.Batch) error { return nil }))
	}
}

func BenchmarkCopy(b *testing.B) {
	file, job := benchFile(b), flowtest.NewJob(b, 0, 0)
	for b.Loop() {
		rewrite(b, job, file, io.Discard)
	}
}
