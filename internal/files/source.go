// Package files reads and writes files of any [connector.Format]. It finds the
// inputs, undoes their compression and adds the columns of their partition
// folders, and it makes outputs appear whole or not at all.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

// SourceOptions say where a path is looked up. The default is the operating system's files.
type SourceOptions struct {
	FS fs.FS
	// Reader, if set, is the one input, and the path only names it.
	Reader io.Reader
	// S3 applies if the path is an address.
	S3 objects.Settings
	// Within, unless nil, must allow each file that is read.
	Within *connector.Confinement
}

// Learner is a Format that reads an inferred schema differently from a declared one.
type Learner interface {
	// Learn is Infer, and also returns the format that reads the files with that schema.
	Learn(ctx context.Context, files []connector.File) (vector.Schema, connector.Format, error)
}

// NewSource returns the source of a file, a folder, a glob, or "-" for standard
// input. It is also a connector.Declarable and a connector.Estimator. The files
// are listed again for each run.
func NewSource(path string, format connector.Format, options SourceOptions) connector.Source {
	in := &inputs{path: path, fsys: options.FS, within: options.Within, pipes: map[string]*stream{}}
	switch {
	case options.Reader != nil:
		in.only = newStream(path, options.Reader)
	case options.FS != nil:
	case path == "-":
		in.path = "standard input"
		in.only = newStream(in.path, os.Stdin)
	case objects.IsAddress(path):
		in.store, in.misuse = objects.StoreAt(path, options.S3)
	default:
		in.fsys = hostFS{options.Within}
	}
	return &source{inputs: in, name: fmt.Sprintf("%s (%s)", shown(in.path), format), format: format}
}

// inputs is what a source shares with those that Declare makes of it.
type inputs struct {
	path   string
	fsys   fs.FS
	store  objects.Store // in place of fsys
	within *connector.Confinement
	only   *stream
	// adjust, if set, has the last word on what was listed.
	adjust func([]entry, error) ([]entry, error)

	interval time.Duration // between listings of a watched path, or 0
	tails    bool
	misuse   error

	pipesMu sync.Mutex
	pipes   map[string]*stream
}

func (in *inputs) list(ctx context.Context) ([]entry, error) {
	switch {
	case in.only != nil:
		return []entry{{name: in.path}}, nil
	case in.path == "":
		return nil, errors.New("the input's path is empty")
	case in.misuse != nil:
		return nil, in.misuse
	}
	entries, err := in.find(ctx)
	if in.adjust != nil {
		return in.adjust(entries, err)
	}
	return entries, err
}

func (in *inputs) find(ctx context.Context) ([]entry, error) {
	if in.store == nil {
		return list(in.fsys, in.path)
	}
	if err := in.within.CheckRead(in.path); err != nil {
		return nil, err
	}
	entries, err := listObjects(ctx, in.store, in.path)
	for _, e := range entries {
		if err := in.within.CheckRead(e.name); err != nil {
			return nil, err
		}
	}
	return entries, err
}

// stream returns the stream of an entry that is not a regular file, or nil.
func (in *inputs) stream(e entry) *stream {
	if in.only != nil || e.info.Mode().IsRegular() {
		return in.only
	}
	in.pipesMu.Lock()
	defer in.pipesMu.Unlock()
	if in.pipes[e.name] == nil {
		in.pipes[e.name] = &stream{name: e.name, open: func() (io.ReadCloser, error) {
			if _, host := in.fsys.(hostFS); host {
				return openPipe(e.name)
			}
			return in.fsys.Open(e.name)
		}}
	}
	return in.pipes[e.name]
}

func (in *inputs) file(ctx context.Context, e entry) (connector.File, error) {
	if s := in.stream(e); s != nil {
		return decompressed{s}, nil
	}
	return in.probe(ctx, e)
}

type source struct {
	*inputs
	name string

	// Neither changes once the schema is set.
	mu     sync.Mutex
	format connector.Format
	schema vector.Schema

	crews map[int]*textio.Crew // by parallelism
}

func (s *source) String() string { return s.name }

func (s *source) Declare(schema vector.Schema) (connector.Source, error) {
	if len(schema) == 0 {
		return nil, fmt.Errorf("%s: the declared schema has no columns", s)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	format := s.format
	if l, ok := format.(learned); ok {
		format = l.original
	}
	return &source{inputs: s.inputs, name: s.name, format: format, schema: schema}, nil
}

// learned is the format that a Learner returned.
type learned struct {
	connector.Format
	original connector.Format
}

func (s *source) Schema() (vector.Schema, error) { return s.resolve(context.Background()) }

func (s *source) resolve(ctx context.Context) (vector.Schema, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.schema != nil || s.misuse != nil {
		return s.schema, s.misuse
	}
	entries, err := s.list(ctx)
	if s.IsUnbounded() && isAbsence(err) {
		// Plain lines have their schema whatever the files hold.
		if !textio.IsLines(s.format) {
			return nil, fmt.Errorf("%w; declare the schema to start before there is a file", err)
		}
	} else if err != nil {
		return nil, err
	}
	files := make([]connector.File, len(entries))
	err = s.forEach(len(entries), func(i int) (err error) {
		files[i], err = s.file(ctx, entries[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	var schema vector.Schema
	if learner, ok := s.format.(Learner); ok {
		var format connector.Format
		if schema, format, err = learner.Learn(ctx, files); err == nil {
			s.format = learned{format, s.format}
		}
	} else {
		schema, err = s.format.Infer(ctx, files)
	}
	if err != nil {
		return nil, err
	}
	s.schema = addPartitionColumns(schema, entries)
	return s.schema, nil
}

func (s *source) Splits(ctx context.Context, scan connector.Scan) ([]connector.Split, error) {
	schema, err := s.resolve(ctx)
	if err != nil {
		return nil, err
	}
	if s.IsUnbounded() && !scan.Streaming {
		return nil, fmt.Errorf("%s is watched or tailed, and so needs a streaming job", s)
	}
	if s.tails {
		return []connector.Split{&tailSplit{divider{format: s.format, schema: schema, scan: scan}, s.path}}, nil
	}
	entries, err := s.listSoFar(ctx)
	if err != nil {
		return nil, err
	}
	layout := newLayout(schema, entries, scan)
	splits, joining := make([][]connector.Split, len(entries)), make([][]connector.Split, len(entries))
	err = s.forEach(len(entries), func(i int) error {
		values, err := layout.values(entries[i])
		if err = cmp.Or(ctx.Err(), err); err != nil || layout.excludes(values) {
			return err
		}
		parts, err := s.split(ctx, entries[i], layout)
		for _, part := range parts {
			if j, ok := part.(interface{ Joins() bool }); ok && j.Joins() {
				joining[i] = append(joining[i], layout.wrap(part, values))
			} else {
				splits[i] = append(splits[i], layout.wrap(part, values))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if !scan.Streaming {
		return listed(entries, splits, joining), nil
	}
	return slices.Concat(splits...), nil
}

func (s *source) split(ctx context.Context, e entry, layout *layout) ([]connector.Split, error) {
	const smallFile = 32 << 10
	if layout.scan.Streaming {
		return s.streamingSplits(ctx, e, layout)
	}
	file, err := s.file(ctx, e)
	if err != nil {
		return nil, err
	}
	scan, stream := layout.storedScan(), s.stream(e)
	if stream != nil && stream.taken.Load() {
		return nil, stream.errUsed()
	}
	if _, random := file.(connector.RandomFile); !random && stream == nil && e.info.Size() < smallFile {
		scan.Parallelism = 1
	}
	splits, err := s.format.Splits(ctx, file, layout.stored, scan)
	if err == nil && stream != nil {
		stream.taken.Store(true)
	}
	return splits, err
}
