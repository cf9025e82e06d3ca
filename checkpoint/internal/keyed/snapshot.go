package keyed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/state"
)

// maxLogFiles bounds the log. At that many, a snapshot replaces the newest ones.
const maxLogFiles = 24

// Snapshot implements state.Backend. It writes what changed in the caches to a
// new file of the log, and takes an image of the disk if that changed.
func (b *Backend) Snapshot() (state.Upload, error) {
	if err := b.Settle(); err != nil {
		return nil, err
	}
	if b.unfinished.Swap(true) {
		b.log, b.disk.image = nil, nil // the last snapshot was never stored
	}
	b.snapshots++
	writer := &logWriter{folder: &b.folder, name: fmt.Sprintf("%s-%d.log", b.runID, b.snapshots)}
	if err := errors.Join(b.writeLog(writer), writer.close()); err != nil {
		return nil, b.fail(fmt.Errorf("writing a snapshot of keyed state: %w", err))
	}
	image, err := b.takeImage()
	if err != nil {
		return nil, b.fail(err)
	}
	m, summaries := b.describe()
	return func(ctx context.Context, files state.Files) (state.Handle, error) {
		if writer.size > 0 {
			file, err := writer.upload(ctx, files)
			if err != nil {
				return state.Handle{}, err
			}
			b.log = append(b.log, file)
		}
		names, imageFiles, err := image.upload(ctx, files)
		if err != nil {
			return state.Handle{}, err
		}
		m.logs, m.image = len(b.log), names
		handle := state.Handle{Files: slices.Concat(b.log, imageFiles), Meta: m.marshal(), Tables: summaries}
		b.unfinished.Store(false)
		return handle, nil
	}, nil
}

// writeLog cuts the log to the files that stay, and writes all that those lack.
func (b *Backend) writeLog(w *logWriter) error {
	b.log = b.log[:b.filesToKeep()]
	level := uint8(len(b.log) + 1)
	for s := range b.cached {
		c := s.cache
		if c.top == clean {
			continue
		}
		logged := c.logID != 0 && level > 1
		if !logged {
			c.logID = b.newID()
			c.markUnlogged()
		}
		if err := w.writeCache(c, s.table.spec.Words, level, logged || s.stored != nil); err != nil {
			return err
		}
	}
	return nil
}

// markUnlogged marks as changed all that the disk lacks.
func (c *cache) markUnlogged() {
	for id, mark := range c.marks {
		if mark&levelMask != clean {
			c.marks[id] = mark | changed
		}
	}
	c.top = changed
}

// filesToKeep returns how many of the log's oldest files the next snapshot builds on.
func (b *Backend) filesToKeep() int {
	var needed, total int64
	anyChanged := false
	for s := range b.cached {
		if c, t := s.cache, s.table; c.top != clean {
			records := c.live()
			if s.stored != nil {
				records = len(c.marks)
			}
			needed += int64(headerSize + records*(8*(t.layout.Words()+t.spec.Words)+2) + c.keys.LongBytes() + c.blobBytes)
			anyChanged = anyChanged || c.top == changed
		}
	}
	for _, file := range b.log {
		total += file.Size
	}
	keep := len(b.log)
	switch {
	case total > 2*needed && anyChanged, total > 4*needed:
		return 0
	case keep < maxLogFiles || !anyChanged:
		return keep
	}
	// Stop at a file that outweighs all after it, so that an entry is rewritten only a few times.
	var replaced int64
	for keep > 0 && (keep > maxLogFiles-4 || b.log[keep-1].Size <= replaced) {
		keep--
		replaced += b.log[keep].Size
	}
	return keep
}

func (b *Backend) describe() (*meta, []state.TableSummary) {
	m := &meta{nextID: b.nextID}
	var summaries []state.TableSummary
	for _, t := range b.tables {
		described := tableMeta{spec: t.spec, spaces: make([]spaceMeta, len(t.names.list))}
		for i, namespace := range t.names.list {
			s, to := t.spaces[namespace], &described.spaces[i]
			to.namespace, to.entries = namespace, s.entries()
			if s.cache != nil {
				to.logID = s.cache.logID
			}
			if s.stored != nil {
				to.diskID, to.diskBytes = s.stored.id, s.stored.bytes
			}
		}
		m.tables = append(m.tables, described)
		value := t.spec.Layout
		if len(t.spec.Rows) > 0 {
			value = strings.TrimSpace(value + " " + t.spec.Rows.String())
		}
		summaries = append(summaries, state.TableSummary{Name: t.spec.Name, Key: t.spec.Key.String(), Value: value, Entries: described.entries()})
	}
	return m, summaries
}
