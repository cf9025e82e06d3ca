// Package disk is a sorted map in a Pebble database, written in sorted bulk.
//
// It has no log and leaves the memtable empty, so there is never anything to
// flush. Nothing is synced: the database dies with its process, and a
// checkpoint's storage syncs the files that it keeps.
package disk

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	fileBytes     = 4 << 20
	memTableBytes = 32 << 10
	// minFilterCache is the smallest cache that holds any file's Bloom filter. A smaller one would read it again for each key.
	minFilterCache = 8 << 20
	// Overhead is about what a database needs on the Go heap beside its cache.
	Overhead = 96 << 10
)

// Options describe a database.
type Options struct {
	CacheBytes int64
	ReadOnly   bool
	// Fault, if not nil, is asked before each write to a file, and fails it by returning an error.
	Fault func(path string) error
}

// DB is a database. Err may be called by any goroutine, and the rest by one.
type DB struct {
	dir     string
	db      *pebble.DB
	options *pebble.Options
	failure atomic.Pointer[error]
	files   int // how many were built, which names the next
}

// Open opens the database in dir, or creates it.
func Open(dir string, options Options) (*DB, error) {
	d := &DB{dir: dir}
	d.options = &pebble.Options{
		FS:                    &scratchFS{FS: vfs.Default, db: d, fault: options.Fault},
		Logger:                logger{d},
		EventListener:         &pebble.EventListener{BackgroundError: d.note, DataCorruption: func(info pebble.DataCorruptionInfo) { d.note(info.Details) }},
		FormatMajorVersion:    pebble.FormatVirtualSSTables,
		CacheSize:             options.CacheBytes,
		ReadOnly:              options.ReadOnly,
		DisableWAL:            true,
		MemTableSize:          memTableBytes,
		MaxManifestFileSize:   64 << 10, // every image copies the manifest
		MaxOpenFiles:          256,
		L0StopWritesThreshold: 2 * maxOverlap,
		LBaseMaxBytes:         256 << 20,
	}
	d.options.Experimental.FileCacheShards = 1
	d.options.Experimental.ReadSamplingMultiplier = -1 // reading must not rewrite files that checkpoints share
	for level := range d.options.Levels {
		d.options.TargetFileSizes[level] = fileBytes
		if options.CacheBytes >= minFilterCache {
			d.options.Levels[level].FilterPolicy = bloom.FilterPolicy(10)
		}
	}
	if options.CacheBytes >= minFilterCache {
		d.options.L0CompactionThreshold = maxOverlap // filters make overlapping files cheap, and waiting spares rewrites
	}
	d.options.EnsureDefaults()
	// The usual scheduler's goroutine outlives a failed Open, and serves only a number of compactions that varies.
	d.options.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	var err error
	if d.db, err = pebble.Open(dir, d.options); err != nil {
		return nil, d.fail(err)
	}
	if err := d.Err(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// note keeps the first failure.
func (d *DB) note(err error) {
	if err != nil {
		err = fmt.Errorf("keyed state on disk, in %s: %w", d.dir, err)
		d.failure.CompareAndSwap(nil, &err)
	}
}

func (d *DB) fail(err error) error {
	d.note(err)
	return d.Err()
}

// Err returns the first failure, whether of a call or of work in the background. There is no recovery from it.
func (d *DB) Err() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Close stops all work, and leaves the files. It does not repeat an earlier failure.
func (d *DB) Close() error {
	if err := d.db.Close(); d.Err() == nil {
		return err
	}
	return nil
}

// Size returns the bytes of the files in use.
func (d *DB) Size() int64 { return d.db.Metrics().Total().TablesSize }

// Link makes dir a copy of the database that never changes, mostly of hard links.
func (d *DB) Link(dir string) error { return d.fail(d.db.Checkpoint(dir)) }

// Get looks up n keys, which should ascend, and lends found the values of those that exist.
// Likely says that most do, which makes the filters of the oldest files useless.
func (d *DB) Get(n int, likely bool, key func(i int) []byte, found func(i int, value []byte) error) error {
	iterator, err := d.db.NewIter(&pebble.IterOptions{UseL6Filters: !likely})
	if err != nil {
		return d.fail(err)
	}
	for i := 0; i < n && err == nil; i++ {
		if wanted := key(i); !iterator.SeekPrefixGE(wanted) || !bytes.Equal(iterator.Key(), wanted) {
			err = iterator.Error()
			continue
		}
		var value []byte
		if value, err = iterator.ValueAndErr(); err == nil {
			err = found(i, value)
		}
	}
	return d.fail(errors.Join(err, iterator.Close()))
}

// Range lends visit the entries from one key up to another, in order, for as long as it returns true.
func (d *DB) Range(from, to []byte, visit func(key, value []byte) (bool, error)) error {
	iterator, err := d.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return d.fail(err)
	}
	for more := iterator.First(); more; more = more && err == nil && iterator.Next() {
		var value []byte
		if value, err = iterator.ValueAndErr(); err == nil {
			more, err = visit(iterator.Key(), value)
		}
	}
	return d.fail(errors.Join(err, iterator.Close()))
}

// logger is silent, and turns what would end the process into the database's failure.
type logger struct{ db *DB }

func (logger) Infof(string, ...any)  {}
func (logger) Errorf(string, ...any) {}

func (l logger) Fatalf(format string, args ...any) {
	l.db.note(fmt.Errorf(format, args...))
}
