package inmemory

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/connector"
)

const positionVersion = 1

// appendIndex appends the position of a split, one of so many, that has given this many records.
func appendIndex(dst []byte, splits int, given int64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(append(dst, positionVersion), uint64(splits)), uint64(given))
}

func parseIndex(position []byte, splits int) (given int64, err error) {
	if len(position) == 0 {
		return 0, nil
	}
	if position[0] != positionVersion {
		return 0, fmt.Errorf("the stored position has version %d, and this release reads %d: it is a newer one's, or another source's", position[0], positionVersion)
	}
	stored, n := binary.Uvarint(position[1:])
	index, m := binary.Uvarint(position[1+max(n, 0):])
	switch {
	case n <= 0 || m <= 0 || index > math.MaxInt64:
		return 0, errors.New("the stored position is not this source's")
	case stored != uint64(splits):
		return 0, fmt.Errorf("the checkpoint was taken with %d splits, and there are now %d; keep their number, and use SetParallelism to rescale", stored, splits)
	}
	return int64(index), nil
}

func numberedIDs(n int) func(context.Context) ([]string, error) {
	return func(context.Context) (ids []string, _ error) {
		for i := range n {
			ids = append(ids, strconv.Itoa(i))
		}
		return ids, nil
	}
}

// Slice makes s read records in order, without copying them.
func (s *Sequence[T]) Slice(records []T) {
	s.Name, s.IDs = fmt.Sprintf("slice of %d", len(records)), numberedIDs(1)
	s.Open = func(task *connector.Task, _ string, position []byte) (Cursor[T], error) {
		given, err := parseIndex(position, 1)
		if given > int64(len(records)) {
			err = fmt.Errorf("the checkpoint has read %d records, and the slice has only %d", given, len(records))
		}
		return Cursor[T]{
			AppendPosition: func(dst []byte) []byte { return appendIndex(dst, 1, given) },
			Next: func() ([]T, error) {
				rest := records[given:]
				if len(rest) == 0 {
					return nil, io.EOF
				}
				count, _ := s.Codec.Fit(rest[:min(len(rest), task.BatchRows)], task.BatchBytes)
				given += int64(count)
				return rest[:count], nil
			},
		}, err
	}
}

// Generation says which indexes a generator covers, and how fast.
type Generation struct {
	Count  int64   // math.MaxInt64 for no end
	Rate   float64 // of all splits together, per second; 0 for no limit
	Splits int     // split i has the indexes i, i+Splits, and so on
}

// Generate makes s call a function of the index.
func (s *Sequence[T]) Generate(g Generation, f func(index int64) T) {
	s.Name, s.IDs, s.Endless, s.Waits = "generator", numberedIDs(g.Splits), g.Count == math.MaxInt64, g.Rate > 0
	s.Open = func(task *connector.Task, id string, position []byte) (Cursor[T], error) {
		first, _ := strconv.ParseInt(id, 10, 64)
		given, err := parseIndex(position, g.Splits)
		step, total := int64(g.Splits), int64(0)
		if first < g.Count {
			total = (g.Count-first-1)/step + 1
		}
		pace := pacer{rate: g.Rate / float64(step)}
		var records []T
		rows := min(task.BatchRows, 16) // until the size of records is known
		return Cursor[T]{
			AppendPosition: func(dst []byte) []byte { return appendIndex(dst, g.Splits, given) },
			Next: func() ([]T, error) {
				if given >= total {
					return nil, io.EOF
				}
				n, err := pace.take(task.Context, int(min(int64(rows), total-given)))
				if err != nil {
					return nil, err
				}
				records = slices.Grow(records[:0], n)[:n]
				index := first + given*step
				for i := range records {
					records[i] = f(index)
					index += step
				}
				given += int64(n)
				count, size := s.Codec.Fit(records, task.BatchBytes)
				rows = min(task.BatchRows, max(1, count*task.BatchBytes/max(size, 1)))
				return records, nil
			},
		}, err
	}
}

// pacer limits a rate. After a pause it catches up by at most a second's worth.
type pacer struct {
	rate   float64
	credit float64
	last   time.Time
}

// take waits until a record may be given, and returns how many may, up to most.
func (p *pacer) take(ctx context.Context, most int) (int, error) {
	if p.rate == 0 {
		return most, nil
	}
	if p.last.IsZero() {
		p.last, p.credit = time.Now(), 1
	}
	for {
		now := time.Now()
		p.credit, p.last = min(p.credit+now.Sub(p.last).Seconds()*p.rate, p.rate+1), now
		if p.credit >= 1 {
			n := int(min(p.credit, float64(most)))
			p.credit -= float64(n)
			return n, nil
		}
		const shortest, longest = 500e-6, 3600.0 // seconds
		select {
		case <-time.After(time.Duration(min(max((1-p.credit)/p.rate, shortest), longest) * float64(time.Second))):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}
