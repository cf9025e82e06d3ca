package postgrescdc

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/millrace/millrace/connectors/internal/database"
)

// complete fills in the large values that an update left alone, when the log has no old row, from the table.
// One that has changed since comes early. If the row has gone since, it returns nil. Either way a later change follows in the log.
func (r *reader) complete(ctx context.Context, row [][]byte) ([][]byte, error) {
	if err := r.awaitVisible(ctx); err != nil {
		return nil, err
	}
	conditions := make([]string, len(r.key.columns))
	for i, c := range r.key.columns {
		conditions[i] = fmt.Sprintf("t.%s = $%d::%s", database.Quote(c.Name), i+1, c.Base)
	}
	found := r.server.ExecParams(ctx, r.selectRow()+" WHERE "+strings.Join(conditions, " AND "), row[r.width:], nil, nil, nil).Read()
	if found.Err != nil || len(found.Rows) == 0 {
		return nil, database.Explained(found.Err)
	}
	for i, cell := range row {
		if isUnchanged(cell) {
			row[i] = found.Rows[0][i]
		}
	}
	return row, nil
}

// awaitVisible waits until queries see the transaction in hand, whose commit reaches the log a little earlier.
func (r *reader) awaitVisible(ctx context.Context) error {
	const pause = 5 * time.Millisecond
	for c := r.changes; !c.visible; {
		holder, err := r.server.Value(ctx, "SELECT 1 FROM pg_locks WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND transactionid = $1::xid", fmt.Sprint(c.xid))
		if err != nil {
			return err
		}
		if c.visible = holder == ""; !c.visible {
			time.Sleep(pause) // the next query sees a cancellation
		}
	}
	return nil
}
