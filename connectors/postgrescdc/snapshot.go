package postgrescdc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/connectors/internal/database"
)

// snapshot is a scan of the rows that no earlier part had.
type snapshot struct {
	rows   *pgconn.ResultReader // nil before the first read
	cancel context.CancelFunc
	// inHand is set if the current row has not been decoded.
	inHand bool
}

func (s *snapshot) close() {
	if s.rows != nil {
		s.cancel()
		_, _ = s.rows.Close() // it fails, as it was cancelled
	}
}

func (r *reader) beginSnapshot(ctx context.Context) error {
	parts := r.at.Parts
	if n := len(parts); n > 0 && parts[n-1].Last == nil { // it gave no row
		parts = parts[:n-1]
	}
	if len(parts) > 0 && !r.checkpointed {
		return errors.New("the connection broke during the snapshot, which only a job with checkpoints can resume")
	}
	at, err := r.present(ctx, func(name string) error {
		// The log has every row, so a policy that would hide some from the snapshot must be an error.
		_, err := r.server.Run(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+database.Literal(name)+"; SET row_security = off")
		return err
	})
	if err != nil {
		return err
	}
	r.at.Parts, r.snapshot = append(parts, part{LSN: at}), &snapshot{}
	r.at.LSN = r.at.Parts[0].LSN
	return nil
}

// selectRow returns the query of all the cells of rows.
func (s *split) selectRow() string {
	names := make([]string, len(s.columns))
	for i, b := range s.columns {
		if names[i] = "NULL"; b.Column != nil {
			names[i] = "t." + database.Quote(b.Column.Name)
		}
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM " + s.from() + " AS t"
}

func (r *reader) snapshotQuery() (sql string, values [][]byte) {
	if sql = r.selectRow(); !r.checkpointed {
		return sql, nil
	}
	sorted, bound := make([]string, len(r.key.columns)), make([]string, len(r.key.columns))
	for i := range sorted {
		sorted[i], bound[i] = r.key.sql(i, fmt.Sprint("$", i+1))
	}
	order := strings.Join(sorted, ", ")
	if n := len(r.at.Parts); n > 1 {
		sql += " WHERE (" + order + ") > (" + strings.Join(bound, ", ") + ")"
		values = cloneCells(r.at.Parts[n-2].Last)
	}
	return sql + " ORDER BY " + order, values
}

func (r *reader) scan(ctx context.Context) error {
	s, current := r.snapshot, &r.at.Parts[len(r.at.Parts)-1]
	lent := cloneCells(current.Last)
	if s.rows == nil {
		sql, values := r.snapshotQuery()
		var scanning context.Context
		scanning, s.cancel = context.WithCancel(ctx)
		s.rows = r.server.ExecParams(scanning, sql, values, nil, nil, nil)
	}
	for ; s.inHand || s.rows.NextRow(); s.inHand = false {
		cells := s.rows.Values()
		key := cells[r.width:]
		// A position cannot lie between rows that tie.
		if !r.decoder.HasRoom(1) && (!r.checkpointed || r.key.compare(key, current.Last) != 0) {
			s.inHand = true
			return nil
		}
		for i, b := range r.columns[:r.width] {
			if b.Column != nil {
				r.row[i] = cells[i]
			}
		}
		if err := r.decoder.Append(r.row); err != nil {
			return err
		}
		if current.Last == nil {
			current.Last = make([][]byte, len(key))
		}
		for i, cell := range key {
			current.Last[i] = append(current.Last[i][:0], cell...)
		}
	}
	_, err := s.rows.Close()
	s.cancel()
	if r.snapshot = nil; err != nil {
		r.decoder.Reset() // its last row may tie with one that never came
		current.Last = lent
		return database.Explained(err)
	}
	current.Last, r.at.Scanning = nil, false
	_, err = r.server.Run(ctx, "COMMIT")
	return err
}

// cloneCells copies cells, and makes NULL empty.
func cloneCells(cells [][]byte) (clone [][]byte) {
	for _, cell := range cells {
		clone = append(clone, append([]byte{}, cell...))
	}
	return clone
}
