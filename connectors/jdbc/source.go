package jdbc

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/vector"
)

type source struct {
	*settings
	mu     sync.Mutex
	schema vector.Schema // empty until it is declared or inferred
}

func (s *source) Declare(schema vector.Schema) (connector.Source, error) {
	return &source{settings: s.settings, schema: schema}, s.err
}

func (s *source) Schema() (vector.Schema, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.schema) > 0 {
		return s.schema, s.err
	}
	err := s.inspect(context.Background(), func(_ conn, table *database.Table) error {
		s.schema = table.Schema()
		return nil
	})
	return s.schema, err
}

// bound is inspect, with every column of the source checked against the table.
func (s *source) bound(ctx context.Context, use func(conn, *database.Table, []database.Binding) error) error {
	schema, err := s.Schema()
	if err != nil {
		return err
	}
	return s.inspect(ctx, func(c conn, table *database.Table) error {
		bindings, err := table.Bind(schema, false)
		if err != nil {
			return err
		}
		return use(c, table, bindings)
	})
}

// reading is what the splits of one run share.
type reading struct {
	*settings
	scan     connector.Scan
	table    *database.Table
	bindings []database.Binding
	// key orders the rows, so that a reader can go on after any of them. It may be empty.
	key []database.Binding
}

func (s *source) Splits(ctx context.Context, scan connector.Scan) (splits []connector.Split, err error) {
	err = s.bound(ctx, func(c conn, table *database.Table, bindings []database.Binding) error {
		r := &reading{settings: s.settings, scan: scan, table: table, bindings: bindings}
		if scan.Streaming || scan.Ordered {
			r.key = resumeKey(table)
		}
		if scan.Checkpointed && len(r.key) == 0 {
			return fmt.Errorf("%s has no primary key to resume by, so its rows would repeat after a restart; add one, or run without checkpoints", table)
		}
		spans, err := r.spans(ctx, c)
		for _, span := range spans {
			if part := (split{r, span}); len(r.key) > 0 {
				splits = append(splits, resumableSplit{part})
			} else {
				splits = append(splits, part)
			}
		}
		return err
	})
	return splits, err
}

// resumeKey returns the primary key, if the server compares its columns with their text as it sorts them.
func resumeKey(table *database.Table) (key []database.Binding) {
	for _, c := range table.PrimaryKey {
		if slices.Contains([]string{"enum", "set", "float", "bit"}, c.Base) || c.SQLType == "tinyint(1)" {
			return nil
		}
		key = append(key, database.Binding{Field: c.Field, Column: c})
	}
	return key
}
