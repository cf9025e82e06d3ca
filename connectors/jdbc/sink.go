package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/vector"
)

type sink struct {
	*settings
	// schema names the columns, unless it is empty.
	schema vector.Schema
}

func (s *sink) Changelog() connector.Changelog { return connector.Upsert }

// target is the table that a run writes.
type target struct {
	*settings
	table *database.Table
	// columns has those of the key first, and inputs the place of each in a batch.
	columns []database.Binding
	inputs  []int
	keys    int
	// binary is set if cells are in PostgreSQL's binary form.
	binary bool
}

// block is the net effect of some changes, as cells: keys to delete, and then rows to insert or upsert.
type block struct{ deletes, rows []byte }

func (s *sink) Begin(ctx context.Context, write connector.Write) (committer connector.Committer, err error) {
	err = s.inspect(ctx, func(c conn, table *database.Table) error {
		t, err := s.newTarget(table, write)
		switch {
		case err != nil:
		case !s.exactlyOnce:
			committer = eachBlock{t, t.keys > 0 || write.Unbounded || write.Checkpointed}
		case table.NoRollback:
			err = fmt.Errorf("exactly-once needs transactions, which the storage engine of %s lacks; use InnoDB, or write at least once", table)
		case write.Checkpointed:
			committer, err = newTwoPhase(ctx, c, t, write)
		case write.Unbounded:
			err = errors.New("exactly-once needs checkpoints in a job that may never end; turn them on, or write at least once")
		default:
			committer = &wholeJob{target: t, ctx: ctx}
		}
		return err
	})
	return committer, err
}

func (s *sink) newTarget(table *database.Table, write connector.Write) (*target, error) {
	schema := slices.Clone(write.Schema)
	for i := range min(len(s.schema), len(schema)) {
		schema[i].Name = s.schema[i].Name
	}
	bindings, err := table.Bind(schema, true)
	if err != nil {
		return nil, err
	}
	t := &target{settings: s.settings, table: table, keys: len(s.key)}
	var key []*database.Column
	for _, name := range s.key {
		i, err := schema.Find(name)
		if err != nil {
			return nil, fmt.Errorf("the key: %w", err)
		}
		t.inputs, key = append(t.inputs, i), append(key, bindings[i].Column)
	}
	for i := range bindings {
		if !slices.Contains(t.inputs, i) {
			t.inputs = append(t.inputs, i)
		}
	}
	t.columns = database.Pick(bindings, t.inputs)
	for _, c := range table.Columns {
		switch written := slices.ContainsFunc(bindings, func(b database.Binding) bool { return b.Column == c }); {
		case written && c.Generated:
			return nil, fmt.Errorf("the column %s of %s is generated, and cannot be written; leave it out", c.Name, table)
		case !written && c.Required:
			return nil, fmt.Errorf("the column %s of %s is NOT NULL with no default, and the rows lack it", c.Name, table)
		}
	}
	switch {
	case table.ReadOnly:
		return nil, fmt.Errorf("the user may not write to %s; grant INSERT on it", table)
	case len(key) == 0 && write.Changelog != connector.Append:
		return nil, fmt.Errorf("writing updates to %s needs a key", table)
	case len(key) > 0 && !slices.ContainsFunc(table.Unique, func(unique []*database.Column) bool { return database.SameColumns(key, unique) }):
		return nil, fmt.Errorf("%s has no primary key or unique index on exactly (%s), which upserts need; add one, or declare no key", table, strings.Join(s.key, ", "))
	}
	_, copies := s.dialect.(postgres)
	t.binary = copies && len(key) == 0 && !table.NoCopy && !slices.ContainsFunc(bindings, func(b database.Binding) bool { return binaryForm(b) == nil })
	return t, nil
}

// eachBlock commits every block by itself: at least once.
type eachBlock struct {
	*target
	// repeats is set if a block may be written twice. A job that could be run again instead rather fails.
	repeats bool
}

func (e eachBlock) NewWriter(task *connector.Task) (connector.Writer, error) {
	l := e.newLink(task, "writing", e.sinkRetries)
	return closingWriter{newWriter(task, e.target, func(b block) error {
		return l.do(func(ctx context.Context, c conn) error {
			if err := c.exec(ctx, "BEGIN"); err != nil {
				return err
			}
			if err := c.write(ctx, e.target, b); err != nil {
				return err
			}
			err := c.exec(ctx, "COMMIT")
			if err != nil && !e.repeats && e.dialect.transient(err) {
				return finalError{e.unanswered(err)}
			}
			return err
		})
	}), l}, nil
}

// closingWriter has a connection of its own.
type closingWriter struct {
	*writer
	link *link
}

func (w closingWriter) Close() error {
	defer w.link.close()
	return w.writer.Close()
}

func (eachBlock) Prepare() error { return nil }
func (eachBlock) Commit() error  { return nil }
func (eachBlock) Abort() error   { return nil }
