package files

import (
	"io"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

// layout divides a scan's columns between the files and their partition folders.
type layout struct {
	schema vector.Schema
	scan   connector.Scan
	stored vector.Schema // the columns in the files
	index  []int         // by column, its index in stored, or -1
	keys   []string      // by column, its folders' key, or ""
}

func newLayout(schema vector.Schema, entries []entry, scan connector.Scan) *layout {
	l := &layout{schema: schema, scan: scan, index: make([]int, len(schema)), keys: make([]string, len(schema))}
	for _, key := range partitionKeys(entries) {
		if column, err := schema.Find(key); err == nil {
			l.keys[column] = key
		}
	}
	for column, field := range schema {
		if l.index[column] = -1; l.keys[column] == "" {
			l.index[column] = len(l.stored)
			l.stored = append(l.stored, field)
		}
	}
	return l
}

func (l *layout) partitioned() bool { return len(l.stored) < len(l.schema) }

// values returns a file's partition values, by column.
func (l *layout) values(e entry) (values map[int]vector.Value, err error) {
	values = map[int]vector.Value{}
	for column, key := range l.keys {
		if key == "" {
			continue
		}
		if values[column], err = e.partitionValue(key, l.schema[column]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// excludes reports that no row with these partition values matters.
func (l *layout) excludes(values map[int]vector.Value) bool {
	return len(values) > 0 && l.scan.Ranges != nil && slices.ContainsFunc(l.scan.Ranges(), func(r connector.Range) bool {
		value, ok := values[r.Column]
		return ok && (!value.Valid || r.Min.Valid && value.Compare(r.Min) < 0 || r.Max.Valid && value.Compare(r.Max) > 0)
	})
}

// storedScan returns the scan in terms of the columns in the files.
func (l *layout) storedScan() connector.Scan {
	if !l.partitioned() {
		return l.scan
	}
	scan := l.scan
	scan.Columns = nil
	for _, column := range l.scan.Columns {
		if l.index[column] >= 0 {
			scan.Columns = append(scan.Columns, l.index[column])
		}
	}
	if l.scan.Ranges != nil {
		scan.Ranges = func() (ranges []connector.Range) {
			for _, r := range l.scan.Ranges() {
				if r.Column = l.index[r.Column]; r.Column >= 0 {
					ranges = append(ranges, r)
				}
			}
			return ranges
		}
	}
	return scan
}

func (l *layout) wrap(split connector.Split, values map[int]vector.Value) connector.Split {
	if !l.partitioned() {
		return split
	}
	partition := &partitionSplit{split, l, values}
	if resumable, ok := split.(connector.Resumable); ok {
		return resumablePartition{partition, resumable}
	}
	return partition
}

type partitionSplit struct {
	stored connector.Split
	layout *layout
	values map[int]vector.Value
}

func (s *partitionSplit) Open(task *connector.Task) (connector.Reader, error) {
	if s.layout.excludes(s.values) {
		return noRows{}, nil
	}
	stored, err := s.stored.Open(task)
	if err != nil {
		return nil, err
	}
	return s.extend(stored), nil
}

func (s *partitionSplit) extend(stored connector.Reader) *partitionReader {
	r := &partitionReader{Reader: stored, constants: make([]*vector.Vector, len(s.layout.scan.Columns))}
	for i, column := range s.layout.scan.Columns {
		if value, ok := s.values[column]; ok {
			r.constants[i] = value.Repeat(0)
		}
	}
	return r
}

// resumablePartition is the partitionSplit of a streaming job.
type resumablePartition struct {
	*partitionSplit
	connector.Resumable
}

// IsUnbounded is false, as for the stored file.
func (resumablePartition) IsUnbounded() bool { return false }

func (s resumablePartition) Open(task *connector.Task) (connector.Reader, error) {
	return s.position(s.stored.Open(task))
}

func (s resumablePartition) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	return s.position(s.Resumable.Resume(task, position))
}

func (s resumablePartition) position(stored connector.Reader, err error) (connector.Reader, error) {
	if err != nil {
		return nil, err
	}
	return struct {
		connector.Reader
		connector.Positioned
	}{s.extend(stored), stored.(connector.Positioned)}, nil
}

type noRows struct{}

func (noRows) Read() (*vector.Batch, error) { return nil, io.EOF }
func (noRows) Close() error                 { return nil }

// partitionReader adds the folders' values to a file's rows.
type partitionReader struct {
	connector.Reader
	constants []*vector.Vector // nil where the file has the column
	out       vector.Batch
}

func (r *partitionReader) Read() (*vector.Batch, error) {
	batch, err := r.Reader.Read()
	if err != nil {
		return nil, err
	}
	stored, columns := batch.Columns, r.out.Columns[:0]
	for _, v := range r.constants {
		if v == nil {
			v, stored = stored[0], stored[1:]
		} else {
			v.Len = batch.Len
		}
		columns = append(columns, v)
	}
	r.out = *batch
	r.out.Columns = columns
	return &r.out, nil
}
