package files

import (
	"context"
	"fmt"
	"io"
	"path"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

// streamingSplits returns the splits of a file in a streaming job.
func (s *source) streamingSplits(ctx context.Context, e entry, l *layout) ([]connector.Split, error) {
	divider := divider{format: s.format, schema: l.stored, scan: l.storedScan()}
	if stream := s.stream(e); stream != nil {
		if stream.taken.Load() {
			return nil, stream.errUsed()
		}
		return []connector.Split{&pipeSplit{divider, stream}}, nil
	}
	if s.interval > 0 && e.info.Size() == 0 {
		return nil, nil // its writer may have only just created it
	}
	divider.crew = s.crewFor(l.scan.Parallelism)
	whole := fileSplit{source: s, divider: divider, name: e.name, id: e.name}
	if s.store == nil {
		whole.id = path.Clean(e.name)
	}
	if l.scan.Ordered || s.interval > 0 {
		whole.scan.Ordered = true
		return []connector.Split{&whole}, nil
	}
	stamp, parts, err := whole.divideNow(ctx)
	if err != nil || len(parts) == 0 {
		return nil, err
	}
	splits := make([]connector.Split, len(parts))
	for i := range parts {
		part := whole
		if part.stamp, part.parts = stamp, parts[i:i+1]; i > 0 {
			part.id = fmt.Sprintf("%s//%d", whole.id, i) // no clean path has two slashes
		}
		splits[i] = &part
	}
	return splits, nil
}

// crewFor returns the same crew to every listing of a watched path.
func (s *source) crewFor(parallelism int) *textio.Crew {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.crews == nil {
		s.crews = map[int]*textio.Crew{}
	}
	if s.crews[parallelism] == nil {
		s.crews[parallelism] = textio.NewCrew(parallelism)
	}
	return s.crews[parallelism]
}

// divider has a format divide files in the same way in every run.
type divider struct {
	format connector.Format
	schema vector.Schema
	scan   connector.Scan
	crew   *textio.Crew
}

func (d divider) divide(ctx context.Context, file connector.File) ([]connector.Split, error) {
	d.scan.Parallelism, d.scan.Ranges = 1, nil
	parts, err := d.format.Splits(ctx, file, d.schema, d.scan)
	for _, part := range parts {
		if ordered, ok := part.(*textio.Ordered); ok {
			ordered.Crew = d.crew
		}
	}
	return parts, err
}

// fileSplit is one part of a stored file or, with no parts, all of it, which is then looked at only when opened.
type fileSplit struct {
	divider
	source   *source
	name, id string
	stamp    fingerprint
	parts    []connector.Split
}

func (s *fileSplit) ID() string { return s.id }

// IsUnbounded tells the job that even a watched file ends, so that only a few are open at once.
func (*fileSplit) IsUnbounded() bool { return false }

func (s *fileSplit) divideNow(ctx context.Context) (fingerprint, []connector.Split, error) {
	stamp, info, err := s.source.fingerprint(ctx, s.name, wholeFile)
	if err != nil {
		return stamp, nil, err
	}
	file, err := s.source.probe(ctx, entry{name: s.name, info: info})
	if err != nil {
		return stamp, nil, err
	}
	parts, err := s.divide(ctx, file)
	return stamp, parts, err
}

func (s *fileSplit) Open(task *connector.Task) (connector.Reader, error) {
	return s.openAt(task, place{})
}

func (s *fileSplit) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	stamp, at, err := parsePosition(position)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	if err := s.source.checkUnchanged(task.Context, s.name, stamp); err != nil {
		return nil, err
	}
	return s.openAt(task, at)
}

func (s *fileSplit) openAt(task *connector.Task, at place) (_ connector.Reader, err error) {
	r := &partsReader{task: task, name: s.name, stamp: s.stamp, parts: s.parts, at: at}
	if s.parts == nil {
		r.stamp, r.parts, err = s.divideNow(task.Context)
	} else {
		err = s.source.checkUnchanged(task.Context, s.name, s.stamp)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// ReadLive returns the reader of a stream that passes on each row as it arrives. It does not close r.
func ReadLive(task *connector.Task, name string, r io.Reader, format connector.Format, schema vector.Schema, scan connector.Scan) connector.Reader {
	split := &pipeSplit{divider{format: format, schema: schema, scan: scan}, newStream(name, r)}
	return split.newReader(task)
}

// pipeSplit is a stream. Its format first sees it in Read, which may wait.
type pipeSplit struct {
	divider
	stream *stream
}

func (s *pipeSplit) Open(task *connector.Task) (connector.Reader, error) {
	return s.newReader(task), nil
}

func (s *pipeSplit) newReader(task *connector.Task) connector.Reader {
	return &pipeReader{pipeSplit: s, rows: partsReader{task: task, name: s.stream.name}}
}

type pipeReader struct {
	*pipeSplit
	rows    partsReader
	divided bool
}

func (r *pipeReader) Read() (_ *vector.Batch, err error) {
	if !r.divided {
		if r.rows.parts, err = r.divide(r.rows.task.Context, textio.Live{File: decompressed{r.stream}}); err != nil {
			return nil, err
		}
		r.divided = true
		r.stream.taken.Store(true)
	}
	return r.rows.Read()
}

func (r *pipeReader) Close() error { return r.rows.Close() }
