package datagen

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

const positionVersion = 1

func (s *source) Splits(_ context.Context, scan connector.Scan) (splits []connector.Split, _ error) {
	r := &run{source: s, columns: scan.Columns, pacer: pacer{perSecond: s.rowsPerSecond}}
	size := s.splitRows(scan)
	for first := int64(0); first < s.rows; {
		end := first + min(size, s.rows-first)
		splits, first = append(splits, split{r, first, end}), end
	}
	return splits, nil
}

// splitRows does not depend on the parallelism of a streaming job, whose checkpoints rest on it.
func (s *source) splitRows(scan connector.Scan) int64 {
	const splitsPerSubtask, leastRows = 8, 1 << 14
	const boundedSplits, leastStreamedRows = 64, 1 << 20
	const endlessSplits, oneCoreRate = 8, 1_000_000
	switch {
	case !scan.Streaming:
		return max(s.rows/int64(splitsPerSubtask*scan.Parallelism)+1, leastRows)
	case s.IsUnbounded() && s.rowsPerSecond > oneCoreRate:
		return s.rows/endlessSplits + 1
	case s.IsUnbounded(), scan.Ordered:
		return s.rows
	}
	return max(s.rows/boundedSplits+1, leastStreamedRows)
}

// run is what the splits of one job share.
type run struct {
	*source
	columns []int
	pacer   pacer
}

// split is the rows from next up to end.
type split struct {
	*run
	next, end int64
}

func (s split) ID() string { return "from row " + strconv.FormatInt(s.next, 10) }

func (s split) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	if len(position) > 0 && position[0] > positionVersion {
		return nil, fmt.Errorf("datagen: the stored position has version %d, and this release reads up to %d", position[0], positionVersion)
	}
	next, n := binary.Varint(position[min(1, len(position)):])
	if n <= 0 || next < s.next {
		return nil, errors.New("datagen: the stored position is damaged")
	}
	s.next = min(next, s.end)
	return s.Open(task)
}

func (s split) Open(task *connector.Task) (connector.Reader, error) {
	r := &reader{split: s, task: task, random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), timer: time.NewTimer(0)}
	rowBytes := 1.0
	for _, column := range s.columns {
		rowBytes += s.fields[column].bytes
		r.builders = append(r.builders, vector.NewBuilder(task.Memory, s.schema[column].Type))
	}
	r.batchRows = max(1, min(int64(task.BatchRows), int64(float64(task.BatchBytes)/rowBytes)))
	return r, task.Memory.Require(int(min(rowBytes, math.MaxInt32)))
}

type reader struct {
	split
	task      *connector.Task
	random    *rand.Rand
	timer     *time.Timer
	batchRows int64
	builders  []*vector.Builder
	out       vector.Batch
}

// Read waits before it makes the rows, so that their timestamps are fresh.
func (r *reader) Read() (*vector.Batch, error) {
	if r.next == r.end {
		return nil, io.EOF
	}
	rows, wait := r.pacer.deal(time.Now(), min(r.batchRows, r.end-r.next))
	if wait > 0 {
		r.timer.Reset(wait)
		select {
		case <-r.timer.C:
		case <-r.task.Context.Done():
			return nil, r.task.Context.Err()
		}
	}
	r.out = vector.Batch{Columns: r.out.Columns[:0], Len: int(rows)}
	for i, b := range r.builders {
		b.Reset()
		r.fields[r.columns[i]].fill(b, r.random, r.next, int(rows))
		r.out.Columns = append(r.out.Columns, b.Vector())
	}
	r.next += rows
	return &r.out, nil
}

func (r *reader) AppendPosition(dst []byte) []byte {
	return binary.AppendVarint(append(dst, positionVersion), r.next)
}

func (*reader) Close() error { return nil }
