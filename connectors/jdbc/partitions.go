package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"strconv"

	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

const (
	maxPartitions = 1 << 16
	// An automatic split has at least so many keys, and each subtask gets several, as keys may be uneven.
	leastKeys        = 20_000
	splitsPerSubtask = 4
)

// partitions are the ranges that the user asked for.
type partitions struct {
	column       string
	count        int
	lower, upper string
}

// comparison is a condition on a column. Its operator is ours, and never a user's text.
type comparison struct {
	column   *database.Column
	operator string
	value    []byte
}

// span is the conditions that make a split.
type span []comparison

func (r *reading) spans(ctx context.Context, c conn) ([]span, error) {
	if r.partitions != nil {
		return r.partitions.spans(r.table)
	}
	// The ranges depend on the rows, so a checkpoint could not find them again.
	key := r.table.PrimaryKey
	if r.scan.Checkpointed || r.scan.Ordered || r.scan.Parallelism < 2 || len(key) == 0 || !database.IsInteger(key[0].Type) || key[0].Base == "bit" {
		return []span{nil}, nil
	}
	query := statement{sql: fmt.Sprintf("SELECT MIN(%s), MAX(%[1]s) FROM %s", r.dialect.quote(key[0].Name), nameOf(r.dialect, r.table))}
	extremes, err := fetch(ctx, c, &query)
	if err != nil {
		return nil, err
	}
	lower, upper := database.Number(extremes[0][0]), database.Number(extremes[0][1])
	count := min(uint64(upper-lower)/leastKeys, uint64(splitsPerSubtask*r.scan.Parallelism))
	return divide(key[0], lower, upper, max(count, 1)), nil
}

func (p *partitions) spans(table *database.Table) ([]span, error) {
	column, err := table.Find(p.column)
	if err != nil {
		return nil, err
	}
	lower, lowerErr := parseBound(column, p.lower)
	upper, upperErr := parseBound(column, p.upper)
	if err := cmp.Or(lowerErr, upperErr); err != nil {
		return nil, fmt.Errorf("the partition bounds %q and %q do not suit the column %s, which is %s: %w", p.lower, p.upper, column.Name, column.SQLType, err)
	}
	if lower > upper {
		return nil, fmt.Errorf("the lower partition bound %s is above the upper one, %s", p.lower, p.upper)
	}
	spans := divide(column, lower, upper, uint64(p.count))
	spans[0] = append(spans[0], comparison{column, ">=", boundText(column, lower)})
	spans[len(spans)-1] = append(spans[len(spans)-1], comparison{column, "<=", boundText(column, upper)})
	return spans, nil
}

// divide cuts all values into at most count spans, at even steps from lower to upper.
func divide(column *database.Column, lower, upper int64, count uint64) []span {
	width := uint64(upper - lower)
	if width < count {
		count = width + 1
	}
	spans := make([]span, count)
	for i := uint64(1); i < count; i++ {
		hi, lo := bits.Mul64(width, i)
		offset, _ := bits.Div64(hi, lo, count)
		cut := boundText(column, lower+int64(offset)+1)
		spans[i-1] = append(spans[i-1], comparison{column, "<", cut})
		spans[i] = append(spans[i], comparison{column, ">=", cut})
	}
	return spans
}

func parseBound(c *database.Column, text string) (int64, error) {
	switch t := c.Type; {
	case t.Kind == vector.Date:
		days, err := convert.ParseDate([]byte(text))
		return int64(days), err
	case database.IsTimestamp(t):
		return convert.ParseTimestamp([]byte(text), 6)
	case database.IsInteger(t) || t.Kind == vector.Decimal || t.Kind.IsFloat():
		return convert.ParseInt[int64]([]byte(text))
	}
	return 0, errPartitionType
}

var errPartitionType = errors.New("partitions need a number, a date or a timestamp")

func boundText(c *database.Column, bound int64) []byte {
	switch {
	case c.Type.Kind == vector.Date:
		return convert.AppendDate(nil, int32(bound))
	case database.IsTimestamp(c.Type):
		return convert.AppendTimestamp(nil, bound, 1_000_000, ' ', 6)
	}
	return strconv.AppendInt(nil, bound, 10)
}
