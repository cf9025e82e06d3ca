package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
)

const (
	// A request asks for firstRange bytes, and for rangeGrowth times more each time that reading goes on where one ended.
	firstRange   = 64 << 10
	rangeGrowth  = 8
	largestRange = 16 << 20
	// peekBytes is a read so short that nothing is likely to follow it.
	peekBytes = 16
	// maxResponses bounds the places at which a reader goes on, such as the columns of a Parquet row group.
	maxResponses = 16
)

var errChanged = errors.New("it was replaced or removed while it was being read")

// reader reads an object straight from the connections, and so has no buffer.
type reader struct {
	ctx    context.Context
	store  *store
	object objects.Object

	mu   sync.Mutex
	idle []*response // the latest last
}

// response is a range of which the bytes from at to end have yet to be read.
type response struct {
	body           io.ReadCloser
	cancel         context.CancelFunc
	start, at, end int64
}

func (s *store) Open(ctx context.Context, object objects.Object) connector.ReaderAtCloser {
	return &reader{ctx: ctx, store: s, object: object}
}

func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	wanted := int(max(0, min(int64(len(p)), r.object.Size-offset)))
	if wanted > 0 {
		current := r.take(offset)
		err = r.store.at(r.ctx, r.object.Address, func(from place) error {
			for n < wanted {
				if err := r.renew(current, from, wanted-n); err != nil {
					return err
				}
				more, err := current.read(p[n:wanted])
				if n += more; err != nil {
					return err
				}
			}
			return nil
		})
		r.keep(current)
	}
	if errors.Is(err, errCondition) || errors.Is(err, fs.ErrNotExist) {
		err = errChanged
	}
	switch {
	case err != nil:
		return n, fmt.Errorf("cannot read %s: %w", r.object.Address, err)
	case n < len(p):
		return n, io.EOF
	}
	return n, nil
}

// take returns the response that goes on at an offset, or else an empty one there.
func (r *reader) take(offset int64) *response {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.idle, func(idle *response) bool { return idle.at == offset })
	if i < 0 {
		return &response{start: offset, at: offset, end: offset}
	}
	taken := r.idle[i]
	r.idle = slices.Delete(r.idle, i, i+1)
	return taken
}

func (r *reader) keep(latest *response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.idle = append(r.idle, latest); len(r.idle) > maxResponses {
		r.idle[0].close()
		r.idle = slices.Delete(r.idle, 0, 1)
	}
}

// renew asks for the next range, unless the response has bytes left.
func (r *reader) renew(current *response, from place, needed int) error {
	if current.body != nil {
		return nil
	}
	size := max(int64(needed), min((current.at-current.start)*rangeGrowth, largestRange))
	if needed > peekBytes {
		size = max(size, firstRange)
	}
	end := min(current.at+size, r.object.Size)
	var options minio.GetObjectOptions
	if err := errors.Join(options.SetRange(current.at, end-1), options.SetMatchETag(r.object.Tag)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.ctx)
	body, info, _, err := from.GetObject(ctx, from.bucket, from.key, options)
	if err != nil {
		cancel()
		return err
	}
	*current = response{body: body, cancel: cancel, start: current.at, at: current.at, end: end}
	switch {
	case objectOf("", info).Tag != r.object.Tag: // the server ignores conditions
		err = errChanged
	case info.Size >= 0 && info.Size != end-current.at:
		err = fmt.Errorf("the server sent %d bytes for a range of %d", info.Size, end-current.at)
	default:
		return nil
	}
	current.close()
	return err
}

func (r *response) read(p []byte) (int, error) {
	stalled := time.AfterFunc(silence, r.cancel)
	n, err := r.body.Read(p[:min(int64(len(p)), r.end-r.at)])
	stalled.Stop()
	if r.at += int64(n); err == nil && r.at < r.end {
		return n, nil
	}
	if r.close(); r.at == r.end {
		return n, nil
	}
	return n, fmt.Errorf("%w: %s", io.ErrUnexpectedEOF, err.Error()) // whatever broke it, another request may do
}

func (r *response) close() {
	if r.body != nil {
		_ = r.body.Close() // nothing more is wanted of it
		r.cancel()
		r.body = nil
	}
}

func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, idle := range r.idle {
		idle.close()
	}
	r.idle = nil
	return nil
}
