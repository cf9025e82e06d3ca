package keyed

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// source is the snapshot of one former subtask, some of whose key groups are now this one's.
type source struct {
	backend *Backend
	subtask int
	handle  state.Handle
	meta    *meta
	// adopted is set if the backend carries on from this snapshot, with its ids and its image.
	adopted bool
	image   imageReader
}

// overlap reports whether subtask i of n and subtask j of m share a key group.
func overlap(i, n, j, m int) bool {
	for group := range keys.Groups {
		if keys.Owner(group, n) == i && keys.Owner(group, m) == j {
			return true
		}
	}
	return false
}

func (b *Backend) openSources() error {
	config := &b.config
	for i, handle := range config.Restored {
		if !overlap(i, len(config.Restored), config.Subtask, config.Parallelism) {
			continue
		}
		m, err := unmarshalMeta(handle)
		if err != nil {
			return fmt.Errorf("restoring the keyed state of subtask %d: %w", i, err)
		}
		from := &source{backend: b, subtask: i, handle: handle, meta: m}
		b.sources = append(b.sources, from)
		if len(config.Restored) == config.Parallelism && (config.Kind != state.Memory || len(m.image) == 0) {
			from.adopted, b.nextID = true, m.nextID
			if config.Continues {
				b.log = slices.Clone(handle.Files[:m.logs])
			}
			if len(m.image) > 0 {
				return from.adoptImage()
			}
		}
	}
	if config.Kind == state.Pebble {
		return b.openDisk()
	}
	return nil
}

func (b *Backend) closeSources() (err error) {
	for _, from := range b.sources {
		err = errors.Join(err, from.image.close())
	}
	b.sources = nil
	return err
}

// difference says why entries stored under one spec would be misread under another. It leaves Rows aside.
func difference(old, now state.Spec) error {
	const remedy = "undo the change, or start without the checkpoint"
	sameField := func(a, b vector.Field) bool { return a.Type.Equal(b.Type) && a.Nullable == b.Nullable }
	switch {
	case !slices.EqualFunc(old.Key, now.Key, sameField):
		return fmt.Errorf("its key was %s and is now %s; %s", describeKey(old.Key), describeKey(now.Key), remedy)
	case old.Partition != now.Partition:
		return fmt.Errorf("it was partitioned by %d key columns and is now by %d; %s", old.Partition, now.Partition, remedy)
	case old.Words != now.Words || old.Layout != now.Layout:
		return fmt.Errorf("it held %q in %d words and now holds %q in %d; %s", old.Layout, old.Words, now.Layout, now.Words, remedy)
	case (len(old.Rows) == 0) != (len(now.Rows) == 0):
		return fmt.Errorf("its rows were %s and are now %s; %s", describeKey(old.Rows), describeKey(now.Rows), remedy)
	}
	return nil
}

func describeKey(key vector.Schema) string {
	columns := make([]string, len(key))
	for i, field := range key {
		if columns[i] = field.Name + " " + field.Type.String(); !field.Nullable {
			columns[i] += " NOT NULL"
		}
	}
	return "(" + strings.Join(columns, ", ") + ")"
}

// loader puts one source's entries in one table.
type loader struct {
	*source
	table     *table
	batch     *records
	transcode func(dst, src []byte) ([]byte, error)
	scratch   []byte
	hasher    *keys.Hasher // set if only some key groups are wanted
	sel       []int32
	// inPlace is set if the table's entries on disk stay where they are, and its log still describes it.
	inPlace bool
}

func (from *source) restore(t *table) (err error) {
	old, b := from.meta.table(t.spec.Name), from.backend
	if old == nil {
		return nil
	}
	l := loader{source: from, table: t, batch: newRecords(t)}
	if err := difference(old.spec, t.spec); err != nil {
		return err
	}
	if len(t.spec.Rows) > 0 {
		if l.transcode, err = rowcodec.NewTranscoder(old.spec.Rows, t.spec.Rows); err != nil {
			return err
		}
	}
	if len(b.config.Restored) != b.config.Parallelism && b.config.Parallelism > 1 {
		l.hasher = keys.NewHasher(b.account)
	}
	l.inPlace = from.adopted && l.transcode == nil
	t.busy = l.inPlace
	defer func() { t.busy = false }()
	logged := map[uint64]*space{}
	for _, described := range old.spaces {
		s := t.space(described.namespace)
		if err := l.restoreStored(s, described); err != nil {
			return err
		}
		if described.logID != 0 {
			if logged[described.logID] = s; l.inPlace && b.config.Continues {
				s.open().logID = described.logID
			}
		}
	}
	if err := l.replay(logged); err != nil {
		return err
	}
	t.release()
	if !l.inPlace {
		from.discard(old)
		return nil
	}
	for _, described := range old.spaces {
		if s := t.spaces[described.namespace]; s.stored != nil {
			s.stored.uncached += described.entries - s.entries()
		}
	}
	return nil
}

// replay applies the log's records of these caches.
func (l *loader) replay(logged map[uint64]*space) error {
	if len(logged) == 0 {
		return nil
	}
	b := l.backend
	wanted := func(logID uint64) bool { return logged[logID] != nil }
	for i, file := range l.handle.Files[:l.meta.logs] {
		level := uint8(changed)
		if l.inPlace && b.config.Continues {
			level = uint8(i + 1)
		}
		err := readLog(b.ctx, b.config.Files, file, wanted, func(logID uint64, block []byte) (err error) {
			for len(block) > 0 && err == nil {
				if block, err = l.batch.addLogged(block); err == nil && (len(block) == 0 || l.batch.full()) {
					err = l.put(logged[logID], level)
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// put moves the batch to a namespace.
func (l *loader) put(s *space, level uint8) error {
	t, batch := l.table, l.batch
	defer batch.reset()
	columns := batch.keys.Columns()
	sel, err := l.owned(columns, len(batch.spans))
	if err != nil || len(sel) == 0 {
		return err
	}
	if err := errors.Join(l.backend.ctx.Err(), t.begin()); err != nil {
		return err
	}
	var ids []int32
	if k := t.packer.Pack(columns, sel, len(batch.spans)); l.inPlace {
		// The snapshot says how many entries there are, which spares asking the disk about each.
		c, err := t.admit(s, len(sel))
		if err != nil {
			return err
		}
		ids = c.insert(k, deleted|clean)
	} else if ids, err = t.fetch(s, k); err != nil {
		return err
	}
	c, words := s.cache, t.spec.Words
	c.fresh = true
	if c.logID == 0 {
		level = changed
	}
	for i, row := range sel {
		if batch.spans[row].deleted {
			c.remove(ids[i], words, level)
			continue
		}
		value := batch.value(int(row))
		if l.transcode != nil {
			if l.scratch, err = l.transcode(append(l.scratch[:0], value[:8*words]...), value[8*words:]); err != nil {
				return err
			}
			value = l.scratch
		}
		c.setMark(ids[i], level)
		c.setValue(ids[i], words, value)
	}
	return nil
}

// owned returns the rows whose key groups are this subtask's.
func (l *loader) owned(columns []*vector.Vector, n int) ([]int32, error) {
	if l.hasher == nil {
		return vector.Sequence(n), nil
	}
	config := &l.backend.config
	l.sel = l.sel[:0]
	for row, hash := range l.hasher.Hash(columns[:l.table.spec.Partition], nil, n) {
		group := keys.Group(hash)
		if keys.Owner(group, len(config.Restored)) != l.subtask {
			return nil, fmt.Errorf("subtask %d held a key of group %d, which was not its own, so the state cannot be redistributed; restore at parallelism %d", l.subtask, group, len(config.Restored))
		}
		if keys.Owner(group, config.Parallelism) == config.Subtask {
			l.sel = append(l.sel, int32(row))
		}
	}
	return l.sel, nil
}
