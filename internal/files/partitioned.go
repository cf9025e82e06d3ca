package files

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

const partPrefix = "part-0."

// folderOutput is a tree of partition folders, with one file in each. A file
// is open only while a subtask appends to it.
type folderOutput struct {
	*sink
	target *target
	partitioning

	mu    sync.Mutex
	parts map[string]*part // by folder
}

// part is one partition's file.
type part struct {
	mu      sync.Mutex
	folder  string
	schema  vector.Schema
	encoder connector.Encoder
	sink    passThrough // what the encoder writes to
}

func (s *sink) beginPartitions(schema vector.Schema) (_ connector.Committer, err error) {
	o := &folderOutput{sink: s, parts: map[string]*part{}}
	if o.partitioning, err = newPartitioning(schema, s.options.PartitionBy); err != nil {
		return nil, cannotWrite(s.path, err)
	}
	// A schema that the format refuses fails now, not at the first row.
	if _, err := s.format.NewEncoder(io.Discard, schema.Select(o.stored)); err != nil {
		return nil, err
	}
	if o.target, err = newTarget(s.path, s.options.Overwrite); err != nil {
		return nil, err
	}
	if err := o.createHidden(); err != nil {
		return nil, errors.Join(o.target.explain(err), o.Abort())
	}
	return o, nil
}

func (o *folderOutput) createHidden() error {
	t := o.target
	if err := o.checkReplaceable(); err != nil {
		return err
	}
	if err := t.createParents(filepath.Dir(t.path)); err != nil {
		return err
	}
	if err := os.Mkdir(t.hidden, 0o777); err != nil {
		return err
	}
	if t.existing != nil && t.existing.IsDir() {
		_ = os.Chmod(t.hidden, t.existing.Mode()) // on file systems that have modes
	}
	return nil
}

// checkReplaceable keeps a mistyped path from costing a folder of other things.
func (o *folderOutput) checkReplaceable() error {
	info, err := os.Stat(o.target.path)
	if err != nil {
		return nil
	}
	if !info.IsDir() {
		return errors.New("it is not a folder, which PartitionBy needs")
	}
	children, err := os.ReadDir(o.target.path)
	for _, child := range children {
		if !o.options.Overwrite {
			return fs.ErrExist
		}
		name := child.Name()
		if child.IsDir() && !strings.Contains(name, "=") || !child.IsDir() && !isHidden(name) && !strings.HasPrefix(name, partPrefix) {
			return fmt.Errorf("it holds %s, and Overwrite replaces only a folder of partitions", name)
		}
	}
	return err
}

func (o *folderOutput) part(folder string) *part {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.parts[folder] == nil {
		o.parts[folder] = &part{folder: filepath.Join(o.target.hidden, folder), schema: o.schema.Select(o.stored)}
	}
	return o.parts[folder]
}

// appendTo opens a part's file for the time that write takes. What it writes
// is a gzip member or zstd frame of its own.
func (o *folderOutput) appendTo(p *part, c compressor, durable bool, write func() error) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	flags := os.O_WRONLY | os.O_APPEND
	if p.encoder == nil {
		flags |= os.O_CREATE | os.O_EXCL
		if err := os.MkdirAll(p.folder, 0o777); err != nil {
			return cannotWrite(o.path, err)
		}
	}
	file, err := os.OpenFile(filepath.Join(p.folder, partPrefix+o.format.String()+o.options.Compression.extension()), flags, 0o666)
	if err != nil {
		return cannotWrite(o.path, err)
	}
	defer func() { err = cmp.Or(err, o.target.explain(file.Close())) }()
	c.Reset(namedWriter{file, o.path})
	if p.sink.Reset(c); p.encoder == nil {
		if p.encoder, err = o.format.NewEncoder(&p.sink, p.schema); err != nil {
			return err
		}
	}
	if err = cmp.Or(write(), c.Close()); err != nil || !durable {
		return err
	}
	return o.target.explain(file.Sync())
}

func (o *folderOutput) NewWriter(task *connector.Task) (connector.Writer, error) {
	c, err := o.options.Compression.newCompressor(nil)
	return o.newPartitioner(task, func(folder string, batches iter.Seq[*vector.Batch]) error {
		p := o.part(folder)
		return o.appendTo(p, c, false, func() error { return encodeAll(*task, p.encoder, batches) })
	}), err
}

// encodeAll passes rows through a writer that lasts only as long as the call.
func encodeAll(task connector.Task, encoder connector.Encoder, batches iter.Seq[*vector.Batch]) error {
	task.Memory = task.Memory.Child("partition writer")
	defer task.Memory.Close()
	writer, err := encoder.NewWriter(&task)
	if err != nil {
		return err
	}
	for batch := range batches {
		if err = writer.Write(batch); err != nil {
			break
		}
	}
	return cmp.Or(err, writer.Close())
}

func (o *folderOutput) Prepare() error {
	if len(o.parts) == 0 {
		o.part("").schema = o.schema // with no folder to name them, the file has the partition columns
	}
	c, err := o.options.Compression.newCompressor(nil)
	if err != nil {
		return err
	}
	for _, p := range o.parts {
		if err := o.appendTo(p, c, true, func() error { return p.encoder.Finish() }); err != nil {
			return err
		}
	}
	err = filepath.WalkDir(o.target.hidden, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			syncFolder(path)
		}
		return err
	})
	return o.target.explain(cmp.Or(err, o.checkReplaceable()))
}

func (o *folderOutput) Commit() error {
	err := o.target.publishFolder()
	if err != nil {
		err = errors.Join(err, o.Abort())
	}
	return err
}

func (o *folderOutput) Abort() error { return o.target.discard() }
