package postgrescdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/vector"
)

type source struct {
	address                database.Address
	namespace, name        string
	slot, publication      string
	startup                string
	upserts, skipsTruncate bool
	patience               time.Duration
	metadata               vector.Schema
	primaryKey             []string

	mu     sync.Mutex
	schema vector.Schema // empty until it is inferred, unless it was declared
}

func (s *source) String() string    { return "changes of " + s.name + " at " + s.address.String() }
func (s *source) IsUnbounded() bool { return true }

func (s *source) Changelog() connector.Changelog {
	if s.upserts {
		return connector.Upsert
	}
	return connector.Retract
}

// inspect describes the table. It does not retry, so that a wrong address fails at once.
func (s *source) inspect(ctx context.Context, use func(database.Postgres, *database.Table) error) error {
	server, err := database.Connect(ctx, s.address)
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", s.address, err)
	}
	defer server.Disconnect()
	table, err := server.Describe(ctx, s.namespace, s.name)
	if err != nil {
		return fmt.Errorf("%s: %w", s.address, err)
	}
	return use(server, table)
}

func (s *source) Schema() (_ vector.Schema, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.schema) == 0 {
		err = s.inspect(context.Background(), func(_ database.Postgres, table *database.Table) error {
			for _, c := range table.Columns {
				if !c.Generated {
					s.schema = append(s.schema, c.Field)
				}
			}
			return nil
		})
	}
	return slices.Concat(s.schema, s.metadata), err
}

func (s *source) Splits(ctx context.Context, scan connector.Scan) ([]connector.Split, error) {
	if !scan.Streaming {
		return nil, errors.New("changes never end, so they need streaming mode; SET 'execution.runtime-mode' = 'streaming', or read the table with the connector 'jdbc'")
	}
	part := &split{source: s, checkpointed: scan.Checkpointed}
	err := s.inspect(ctx, func(server database.Postgres, table *database.Table) error {
		part.table = table
		if err := part.bind(scan.Columns); err != nil {
			return err
		}
		return part.checkServer(ctx, server)
	})
	return []connector.Split{part}, err
}

// split is the table's one sequence of changes.
type split struct {
	*source
	checkpointed bool
	table        *database.Table
	// columns are the cells of a row: those of the batch, where metadata has no Column, and then those of the key.
	columns []database.Binding
	width   int
	key     key
	// acknowledged is where in the log the slot may move to.
	acknowledged atomic.Uint64
}

func (s *split) bind(scanned []int) error {
	bindings, err := s.table.Bind(s.schema, false)
	if err != nil {
		return err
	}
	var declared, declaredKey []*database.Column
	for _, b := range bindings {
		if b.Column.Generated {
			return fmt.Errorf("the column %s of %s is generated, and PostgreSQL does not replicate those; compute it in the query", b.Column.Name, s.table)
		}
		if declared = append(declared, b.Column); slices.Contains(s.primaryKey, b.Name) {
			declaredKey = append(declaredKey, b.Column)
		}
	}
	if s.upserts && !database.SameColumns(declaredKey, s.table.PrimaryKey) {
		return fmt.Errorf("'changelog-mode' = 'upsert' needs the PRIMARY KEY to be that of %s", s.table)
	}
	for _, field := range s.metadata {
		bindings = append(bindings, database.Binding{Field: field})
	}
	s.columns, s.width = database.Pick(bindings, scanned), len(scanned)
	if s.key = (key{columns: s.table.PrimaryKey, primary: true}); len(s.key.columns) == 0 {
		s.key = key{columns: declared}
	}
	for _, c := range s.key.columns {
		s.columns = append(s.columns, database.Binding{Field: c.Field, Column: c})
	}
	return nil
}

func (s *split) ID() string { return s.table.String() + " through the slot " + s.slot }

func (s *split) Open(task *connector.Task) (connector.Reader, error) {
	return s.open(task, position{Version: positionVersion, Table: s.table.OID, Key: s.key.names(), Scanning: s.startup == fromSnapshot})
}

func (s *split) Resume(task *connector.Task, stored []byte) (connector.Reader, error) {
	at, err := parsePosition(stored)
	switch {
	case err != nil:
		return nil, err
	case at.Table != s.table.OID:
		return nil, fmt.Errorf("%s is not the table that the checkpoint read, but a new one of that name; %s", s.table, startAfresh)
	case len(at.Parts) > 0 && !slices.Equal(at.Key, s.key.names()):
		return nil, fmt.Errorf("the key of %s has changed in the middle of its snapshot; %s", s.table, startAfresh)
	}
	return s.open(task, at)
}

func (s *split) Acknowledge(_ context.Context, stored []byte) error {
	at, err := parsePosition(stored)
	if err == nil {
		s.acknowledged.Store(uint64(at.LSN))
	}
	return err
}

const startAfresh = "start the job without its checkpoints, to take a new snapshot"
