package connector

import "github.com/millrace/millrace/vector"

// Changelog says which kinds of rows a stream has.
type Changelog uint8

const (
	// Append has only inserts.
	Append Changelog = iota
	// Upsert has inserts, updates and deletes by a primary key, and no UpdateBefore. A delete may hold only its key.
	Upsert
	// Retract has all four kinds, and takes each row back whole.
	Retract
)

func (c Changelog) String() string { return [...]string{"append", "upsert", "retract"}[c] }

// Updating is a Source or Format whose batches may have Kinds, or a Sink or Format that accepts those.
type Updating interface {
	Changelog() Changelog
}

// Searchable is a Source whose rows a lookup join can ask for by key.
type Searchable interface {
	// NewSearcher is called by each subtask. Both lists index the source's schema.
	NewSearcher(task *Task, keys, columns []int) (Searcher, error)
}

// Searcher looks rows up. One goroutine calls it.
type Searcher interface {
	// Search finds the rows for a batch of keys, which has no selection and no NULL. It lends, until the
	// next call, rows with no selection, and for each the index of its key, ascending.
	Search(keys *vector.Batch) (rows *vector.Batch, matched []int32, err error)
	Close() error
}
