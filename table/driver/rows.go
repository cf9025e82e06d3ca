package driver

import (
	"context"
	"database/sql/driver"
	"io"
	"iter"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

// event is the start of a result set, a batch of it, or a failure. The zero event is the end of the script.
type event struct {
	result *table.Result
	batch  *vector.Batch
	err    error
}

// rows reads a script that runs on a goroutine of its own. iter.Pull would not do: database/sql
// closes rows from another goroutine, which is fatal if the caller's is locked to a thread.
type rows struct {
	cancel context.CancelFunc
	events chan event
	resume chan struct{} // takes back the current event
	held   bool          // the script waits for that

	current event
	unread  []int32 // of the current batch
	columns []table.Column
	readers []reader
}

func (r *rows) produce(ctx context.Context, script iter.Seq2[*table.Result, error]) {
	defer close(r.events)
	lend := func(e event) bool {
		r.events <- e
		_, more := <-r.resume
		return more && e.err == nil
	}
	for result, err := range script {
		if err == nil && result.Table() == nil {
			continue
		}
		if err == nil {
			result.KeepFinal()
		}
		if !lend(event{result: result, err: err}) {
			return
		}
		for batch, err := range result.Batches(ctx) {
			if !lend(event{batch: batch, err: err}) {
				return
			}
		}
	}
}

func (r *rows) advance() {
	if r.held {
		r.resume <- struct{}{}
	}
	r.current, r.held = <-r.events
	if r.unread = nil; r.current.batch != nil {
		r.unread = r.current.batch.Selected()
	}
}

// stop returns when the job has ended.
func (r *rows) stop() {
	r.cancel()
	if r.held {
		close(r.resume)
		r.current, r.held = <-r.events
	}
	r.unread = nil
}

func (r *rows) Close() error {
	r.stop()
	return nil
}

func (r *rows) Next(dest []driver.Value) error {
	for len(r.unread) == 0 {
		switch {
		case r.current.err != nil:
			return r.current.err
		case !r.held || r.current.result != nil:
			return io.EOF
		}
		r.advance()
	}
	row := int(r.unread[0])
	r.unread = r.unread[1:]
	for i, column := range r.current.batch.Columns {
		if dest[i] = nil; !column.IsNull(row) {
			dest[i] = r.readers[i].read(column.Resolve(row))
		}
	}
	return nil
}

func (r *rows) HasNextResultSet() bool { return r.held }

func (r *rows) NextResultSet() error {
	for r.current.result == nil && r.current.err == nil {
		if r.advance(); !r.held {
			return io.EOF
		}
	}
	if r.current.err != nil {
		return r.current.err
	}
	r.columns, r.readers = r.current.result.Columns(), nil
	for _, field := range r.current.result.Schema() {
		r.readers = append(r.readers, readerOf(field.Type))
	}
	r.current.result = nil
	return nil
}

func (r *rows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, column := range r.columns {
		names[i] = column.Name
	}
	return names
}

func (r *rows) ColumnTypeNullable(i int) (nullable, ok bool) { return r.columns[i].Nullable, true }

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	if r.columns[i].Nullable {
		return r.readers[i].nullable
	}
	return r.readers[i].plain
}

// ColumnTypeDatabaseTypeName leaves out lengths, precisions and the types of elements.
func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	name := r.columns[i].Type
	if end := strings.IndexAny(name, "(<"); end >= 0 {
		name = name[:end]
	}
	name, _, _ = strings.Cut(name, " ")
	return name
}

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	if !r.readers[i].stored.Kind.IsView() {
		return 0, false
	}
	_, digits, _ := strings.Cut(r.columns[i].Type, "(")
	if length, err := strconv.ParseInt(strings.TrimSuffix(digits, ")"), 10, 64); err == nil {
		return length, true
	}
	return math.MaxInt64, true
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	t := r.readers[i].stored
	if t.Kind != vector.Decimal {
		return 0, 0, false
	}
	return int64(t.Precision), int64(t.Scale), true
}
