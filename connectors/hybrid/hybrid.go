// Package hybrid reads sources one after another as one checkpointed source, such as history from files and then a topic.
//
//	hybrid.Source(filesystem.Source("archive", json.Format()), kafka.Source(cluster, "orders", json.Format(), kafka.StartAt(kafka.Time(cut))))
//
// Importing the package also registers the SQL connector 'hybrid'.
package hybrid

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

// Source reads each part to its end before it opens the next. All but the last must be bounded, and all must
// have the same columns: a later part that takes a declared schema is given the first's.
func Source(parts ...connector.Source) connector.Source {
	var all []connector.Source
	for _, part := range parts {
		if nested, ok := part.(*source); ok {
			all = append(all, nested.parts...)
		} else {
			all = append(all, part)
		}
	}
	return newSource(all)
}

func newSource(parts []connector.Source) *source {
	s := &source{parts: parts}
	s.settle = sync.OnceValues(s.check)
	return s
}

// settled is the parts once they have one schema.
type settled struct {
	parts  []connector.Source
	schema vector.Schema
}

type source struct {
	parts  []connector.Source
	settle func() (settled, error)

	mu sync.Mutex
	// history has the last listing of all parts but the last, and columns what that scan read.
	history []connector.Split
	columns []int
}

func (s *source) String() string {
	var names []string
	for _, part := range s.parts {
		if named, ok := part.(fmt.Stringer); ok {
			names = append(names, named.String())
		} else {
			names = append(names, "a source")
		}
	}
	return strings.Join(names, ", then ")
}

func discoveryOf(part connector.Source) time.Duration {
	if discovering, ok := part.(connector.Discovering); ok {
		return discovering.DiscoveryInterval()
	}
	return 0
}

func isUnbounded(part connector.Source) bool {
	unbounded, ok := part.(connector.Unbounded)
	return ok && unbounded.IsUnbounded() || discoveryOf(part) > 0
}

func changelogOf(part connector.Source) connector.Changelog {
	if updating, ok := part.(connector.Updating); ok {
		return updating.Changelog()
	}
	return connector.Append
}

func (s *source) IsUnbounded() bool { return slices.ContainsFunc(s.parts, isUnbounded) }

func (s *source) DiscoveryInterval() time.Duration {
	if len(s.parts) == 0 {
		return 0
	}
	return discoveryOf(s.parts[len(s.parts)-1])
}

func (s *source) Changelog() (changelog connector.Changelog) {
	for _, part := range s.parts {
		changelog = max(changelog, changelogOf(part))
	}
	return changelog
}

func (s *source) Declare(schema vector.Schema) (_ connector.Source, err error) {
	parts := slices.Clone(s.parts)
	for i, part := range parts {
		if parts[i], err = declare(part, schema); err != nil {
			return nil, inPart(i, err)
		}
	}
	return newSource(parts), nil
}

func declare(part connector.Source, schema vector.Schema) (connector.Source, error) {
	if declarable, ok := part.(connector.Declarable); ok {
		return declarable.Declare(schema)
	}
	return part, nil
}

func inPart(i int, err error) error { return fmt.Errorf("part %d of the hybrid source: %w", i+1, err) }

func (s *source) Schema() (vector.Schema, error) {
	all, err := s.settle()
	return all.schema, err
}

func alike(a, b vector.Schema) bool {
	return slices.EqualFunc(a, b, func(a, b vector.Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

func (s *source) check() (settled, error) {
	var parts []connector.Source
	var schema vector.Schema
	if len(s.parts) == 0 || slices.Contains(s.parts, nil) {
		return settled{}, errors.New("a hybrid source needs one or more parts, none nil")
	}
	for i, part := range s.parts {
		switch own := changelogOf(part); {
		case i < len(s.parts)-1 && isUnbounded(part):
			return settled{}, inPart(i, errors.New("it may never end, so it must be the last"))
		case own != connector.Append && own != s.Changelog():
			return settled{}, inPart(i, errors.New("it has upserts, and another part has retractions"))
		}
		own, err := part.Schema()
		if i > 0 && (err != nil || !alike(schema, own)) {
			if part, err = declare(part, schema); err == nil {
				own, err = part.Schema()
			}
		}
		if err != nil {
			return settled{}, inPart(i, err)
		}
		if i == 0 {
			schema = slices.Clone(own)
		}
		if !alike(schema, own) {
			return settled{}, inPart(i, fmt.Errorf("its columns are (%s), and the first's are (%s)", own, schema))
		}
		for column, field := range own {
			schema[column].Nullable = schema[column].Nullable || field.Nullable
		}
		parts = append(parts, part)
	}
	return settled{parts, schema}, nil
}

func (s *source) Splits(ctx context.Context, scan connector.Scan) ([]connector.Split, error) {
	all, err := s.settle()
	if err != nil {
		return nil, err
	}
	parts, last := all.parts, len(all.parts)-1
	history, err := s.historyOf(ctx, parts[:last], scan)
	if err != nil {
		return nil, err
	}
	live, err := splitsOf(ctx, last, parts[last], scan)
	return slices.Concat(history, live), err
}

// historyOf lists the earlier parts only until the job has all their splits, so that discovery adds no more history.
func (s *source) historyOf(ctx context.Context, parts []connector.Source, scan connector.Scan) (history []connector.Split, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isNew := func(split connector.Split) bool {
		resumable, ok := split.(connector.Resumable)
		return !ok || !scan.Known[resumable.ID()]
	}
	if len(s.history) > 0 && slices.Equal(s.columns, scan.Columns) && !slices.ContainsFunc(s.history, isNew) {
		return s.history, nil
	}
	for i, part := range parts {
		splits, err := splitsOf(ctx, i, part, scan)
		if err != nil {
			return nil, err
		}
		history = append(history, splits...)
	}
	s.history, s.columns = history, scan.Columns
	return history, nil
}
