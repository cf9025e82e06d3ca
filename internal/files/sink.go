package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
)

// SinkOptions are the choices of a sink.
type SinkOptions struct {
	// Overwrite replaces an existing output when the job succeeds.
	Overwrite bool
	// PartitionBy makes the path a folder, with a level of key=value folders per column.
	PartitionBy []string
	Compression Compression
	// Writer, if set, takes the output, and the path only names it.
	Writer io.Writer
	// RollSize and RollEvery, if set, bound the files of a PartSink.
	RollSize  *int64
	RollEvery *time.Duration
}

// NewSink returns a sink that writes one file, or partition folders, at path.
// The output appears whole when the job succeeds. A device, a pipe, or "-" for
// standard output, is written directly.
func NewSink(path string, format connector.Format, options SinkOptions) connector.Sink {
	options.Compression = options.Compression.forPath(path)
	return &sink{path, format, options}
}

// NewStreamSink returns a sink that writes to w, one call at a time, and does not close it.
func NewStreamSink(w io.Writer, format connector.Format) connector.Sink {
	return NewSink("the output stream", format, SinkOptions{Writer: w})
}

type sink struct {
	path    string
	format  connector.Format
	options SinkOptions
}

func (s *sink) String() string { return fmt.Sprintf("%s (%s)", shown(s.path), s.format) }

func (s *sink) Begin(ctx context.Context, write connector.Write) (connector.Committer, error) {
	if s.path == "" {
		return nil, errors.New("the output's path is empty")
	}
	if s.options.RollSize != nil || s.options.RollEvery != nil {
		return nil, cannotWrite(s.path, errors.New("RollSize and RollEvery are options of filesystem.PartFiles"))
	}
	if write.Checkpointed && s.Target() != "" && !isDescriptor(s.path) {
		return nil, cannotWrite(s.path, errNotResumable)
	}
	if write.Unbounded && s.Target() != "" && !isDescriptor(s.path) {
		return nil, cannotWrite(s.path, errors.New("this file would appear when the job ends, and the job may never end; write a folder with filesystem.PartFiles"))
	}
	stream := s.stream()
	if stream == nil && objects.IsAddress(s.path) {
		return s.beginObject(ctx, write)
	}
	if len(s.options.PartitionBy) > 0 {
		if stream != nil {
			return nil, cannotWrite(s.path, errors.New("PartitionBy needs a folder"))
		}
		return s.beginPartitions(write.Schema)
	}
	out := &fileOutput{name: s.path, w: stream, checkpointed: write.Checkpointed}
	var err error
	if stream == nil {
		err = out.create(ctx, s.options.Overwrite)
	}
	if err == nil {
		out.compressor, err = s.options.Compression.newCompressor(namedWriter{out.w, s.path})
	}
	if err == nil {
		out.shared.compressor = out.compressor
		out.Encoder, err = s.format.NewEncoder(&out.shared, write.Schema)
	}
	if err != nil {
		return nil, errors.Join(err, out.Abort())
	}
	return out, nil
}

// Target returns the path that a commit replaces, or "" if the output is written directly.
func (s *sink) Target() string {
	if s.stream() == nil && objects.IsAddress(s.path) {
		return s.path
	}
	if info, err := os.Stat(s.path); s.stream() != nil || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return ""
	}
	path, _ := follow(s.path) // Begin reports the error
	return path
}

// stream returns the writer of an output that is open already, or nil.
func (s *sink) stream() io.Writer {
	switch {
	case s.options.Writer != nil:
		return s.options.Writer
	case s.path == "-", s.path == "/dev/stdout":
		return os.Stdout
	case s.path == "/dev/stderr":
		return os.Stderr
	}
	return nil
}

func isDescriptor(path string) bool {
	return strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
}

// fileOutput is one file that all subtasks append to.
type fileOutput struct {
	connector.Encoder
	name       string
	compressor compressor
	w          io.Writer
	file       *os.File // nil for a stream, and once closed
	target     *target  // nil when writing directly
	unnamed    bool
	unwatch    func() bool

	shared       sharedCompressor
	checkpointed bool
}

func (o *fileOutput) create(ctx context.Context, overwrite bool) error {
	info, err := os.Stat(o.name)
	switch {
	case err == nil && info.IsDir(), os.IsPathSeparator(o.name[len(o.name)-1]):
		return cannotWrite(o.name, errors.New("it is a folder; give the path of a file"))
	case err == nil && (!info.Mode().IsRegular() || isDescriptor(o.name)):
		file, err := openDevice(ctx, o.name, info.Mode()&fs.ModeNamedPipe != 0)
		if err != nil {
			return cannotWrite(o.name, err)
		}
		o.file, o.w = file, file
		o.unwatch = context.AfterFunc(ctx, func() { _ = file.SetWriteDeadline(time.Now()) })
		return nil
	}
	if o.target, err = newTarget(o.name, overwrite); err != nil {
		return err
	}
	return o.target.explain(o.createHidden())
}

func (o *fileOutput) createHidden() (err error) {
	t, mode := o.target, fs.FileMode(0o666)
	if t.existing != nil {
		if !t.overwrite {
			return fs.ErrExist
		}
		mode = t.existing.Mode().Perm()
	}
	if err := t.createParents(filepath.Dir(t.path)); err != nil {
		return err
	}
	o.file = createUnnamed(filepath.Dir(t.path), mode)
	if o.unnamed = o.file != nil; !o.unnamed {
		if o.file, err = os.OpenFile(t.hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return err
		}
	}
	if o.w = o.file; t.existing != nil {
		_ = o.file.Chmod(mode) // undoes the umask, on file systems that have modes
	}
	return nil
}

// namedWriter's errors name the output, not its temporary file.
type namedWriter struct {
	w    io.Writer
	name string
}

func (w namedWriter) Write(p []byte) (int, error) {
	n, err := w.w.Write(p)
	if err != nil {
		err = cannotWrite(w.name, err)
	}
	return n, err
}

func (o *fileOutput) Prepare() error {
	if err := o.Finish(); err != nil {
		return err
	}
	if err := o.compressor.Close(); err != nil {
		return err
	}
	var err error
	if o.target != nil {
		if err = o.file.Sync(); err == nil && o.unnamed {
			err = giveName(o.file, o.target.hidden)
		}
		if _, absent := os.Lstat(o.target.path); absent == nil && !o.target.overwrite {
			return o.target.explain(fs.ErrExist)
		}
	}
	if err = cmp.Or(err, o.close()); err != nil {
		return cannotWrite(o.name, err)
	}
	return nil
}

func (o *fileOutput) close() error {
	if o.unwatch != nil {
		o.unwatch()
	}
	file := o.file
	if o.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

func (o *fileOutput) Commit() error {
	if o.target == nil {
		return nil
	}
	err := o.target.publishFile()
	if err != nil {
		err = errors.Join(err, o.target.discard())
	}
	return err
}

func (o *fileOutput) Abort() error {
	_ = o.close() // the contents are being thrown away
	if o.target == nil {
		return nil
	}
	return o.target.discard()
}
