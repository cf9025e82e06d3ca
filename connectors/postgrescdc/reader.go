package postgrescdc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/connectors/internal/retry"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// reader reads the snapshot and then the log. Its position always follows the last row
// in the decoder, so after a broken connection it goes on as it would after a restore.
type reader struct {
	*split
	task    *connector.Task
	backoff retry.Backoff
	at      position
	decoder *database.Decoder
	kinds   []vector.RowKind
	// row has the cells of metadata, whose time is that of the transaction in hand.
	row [][]byte

	server   database.Postgres // nil after a failure
	checked  time.Time         // when the publication last was
	snapshot *snapshot         // or nil
	changes  *changes          // or nil
}

func (s *split) open(task *connector.Task, at position) (connector.Reader, error) {
	r := &reader{
		split: s, task: task, at: at, row: make([][]byte, len(s.columns)),
		backoff: retry.Backoff{Task: task, What: "reading the " + s.String(), Limit: s.patience},
		decoder: database.NewDecoder(task, s.table, s.columns[:s.width], database.Hex),
	}
	r.stamp(0)
	if err := r.do(func(context.Context) error { return nil }); err != nil {
		return nil, err
	}
	return r, nil
}

// stamp sets the metadata, with a time in microseconds.
func (r *reader) stamp(micros int64) {
	for i, b := range r.columns {
		switch cell := r.row[i]; {
		case b.Column != nil:
		case b.Name == timeKey:
			r.row[i] = convert.AppendTimestamp(cell[:0], micros, 1_000_000, ' ', 3)
		case cell == nil:
			r.row[i] = []byte(map[string]string{databaseKey: r.address.Database, schemaKey: r.table.Namespace, tableKey: r.table.Name}[b.Name])
		}
	}
}

func transient(err error) bool {
	const inUse, exists = "55006", "42710" // the session of a killed run may linger
	code := database.Code(err)
	return database.Transient(err) || errors.Is(err, errSlotInUse) || code == inUse || code == exists
}

// do connects if need be and calls work, until that succeeds or fails for good.
func (r *reader) do(work func(context.Context) error) error {
	return r.backoff.Do(transient, func() (err error) {
		if r.server.PgConn == nil {
			err = r.connect(r.task.Context)
		}
		if err == nil {
			err = work(r.task.Context)
		}
		if err != nil {
			r.disconnect()
		}
		return err
	})
}

func (r *reader) connect(ctx context.Context) (err error) {
	if r.server, err = database.Connect(ctx, r.address); err != nil {
		return err
	}
	if err := r.checkPublication(ctx); err != nil {
		return err
	}
	confirmed, err := r.checkSlot(ctx)
	switch {
	case err != nil:
	case r.at.Scanning:
		err = r.beginSnapshot(ctx)
	case r.at.LSN != 0:
	case r.startup == fromSlot:
		r.at.LSN = confirmed
	default:
		r.at.LSN, err = r.present(ctx, nil)
	}
	return err
}

func (r *reader) disconnect() {
	if r.snapshot != nil {
		r.snapshot.close()
	}
	if r.changes != nil {
		r.changes.log.close()
	}
	r.server.Disconnect()
	r.server, r.snapshot, r.changes = database.Postgres{}, nil, nil
}

// Read may give no rows, when only the position has moved.
func (r *reader) Read() (*vector.Batch, error) {
	r.decoder.Reset()
	r.kinds = r.kinds[:0]
	if !r.checkpointed {
		r.acknowledged.Store(uint64(r.at.LSN))
	}
	err := r.do(func(ctx context.Context) error {
		if r.at.Scanning {
			return r.scan(ctx)
		}
		return r.follow(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.table, err)
	}
	batch := r.decoder.Batch()
	if len(r.kinds) > 0 {
		batch.Kinds = r.kinds
	}
	return batch, nil
}

func (r *reader) AppendPosition(dst []byte) []byte {
	stored, _ := json.Marshal(&r.at) // it has only numbers, strings and bytes
	return append(dst, stored...)
}

func (r *reader) Close() error {
	r.disconnect()
	return nil
}
