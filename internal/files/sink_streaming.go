package files

import (
	"cmp"
	"errors"
	"sync"

	"github.com/millrace/millrace/connector"
)

var errNotResumable = errors.New("an output that is whole only when its job ends cannot be resumed from a checkpoint; " +
	"write a folder with filesystem.PartFiles, or run without checkpoints")

func changelogOf(format connector.Format) connector.Changelog {
	if updating, ok := format.(connector.Updating); ok {
		return updating.Changelog()
	}
	return connector.Append
}

func (s *sink) Changelog() connector.Changelog { return changelogOf(s.format) }

func (s *tableSink) Changelog() connector.Changelog { return changelogOf(s.Format) }

// NewWriter returns a connector.Flusher only where someone may be reading already.
func (o *fileOutput) NewWriter(task *connector.Task) (connector.Writer, error) {
	writer, err := o.Encoder.NewWriter(task)
	if err != nil {
		return nil, err
	}
	flusher, flushes := writer.(connector.Flusher)
	switch {
	case flushes && o.target == nil:
		return &promptWriter{writer, flusher, &o.shared}, nil
	case o.checkpointed:
		return nil, cmp.Or(cannotWrite(o.name, errNotResumable), writer.Close())
	}
	return struct{ connector.Writer }{writer}, nil
}

// promptWriter flushes through the compression.
type promptWriter struct {
	connector.Writer
	flusher connector.Flusher
	out     *sharedCompressor
}

func (w *promptWriter) Flush(sync bool) error {
	if err := w.flusher.Flush(sync); err != nil {
		return err
	}
	return w.out.flush()
}

// sharedCompressor lets one subtask flush while another writes.
type sharedCompressor struct {
	mu         sync.Mutex
	compressor compressor
	dirty      bool
}

func (c *sharedCompressor) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dirty = true
	return c.compressor.Write(p)
}

func (c *sharedCompressor) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.dirty {
		return nil
	}
	c.dirty = false
	return c.compressor.Flush()
}
