package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
)

// NewWatch is NewSource for files that go on appearing. Each is read once.
func NewWatch(path string, format connector.Format, interval time.Duration) connector.Source {
	return NewSource(path, format, SourceOptions{}).(*source).watched(interval)
}

func (s *source) watched(interval time.Duration) *source {
	if s.interval = interval; interval <= 0 || s.only != nil {
		s.misuse = fmt.Errorf("watching %s needs a path and an interval above zero", s.path)
	}
	return s
}

// NewTail returns the source of a file of lines that goes on growing.
func NewTail(path string, format connector.Format) connector.Source {
	s := NewSource(path, format, SourceOptions{}).(*source)
	if s.tails = true; path == "" || s.only != nil {
		s.misuse = errors.New("tailing needs the path of a file")
	} else if objects.IsAddress(path) {
		s.misuse = fmt.Errorf("%s cannot be tailed, since an object never grows; watch its folder instead", s.path)
	}
	return s
}

func (s *source) IsUnbounded() bool { return s.interval > 0 || s.tails }

func (s *source) DiscoveryInterval() time.Duration { return s.interval }

func (s *source) Changelog() connector.Changelog {
	s.mu.Lock()
	defer s.mu.Unlock()
	if updating, ok := s.format.(connector.Updating); ok {
		return updating.Changelog()
	}
	return connector.Append
}

// listSoFar is list, except that an unbounded source may have no files yet.
func (s *source) listSoFar(ctx context.Context) ([]entry, error) {
	entries, err := s.list(ctx)
	if s.IsUnbounded() && isAbsence(err) {
		return nil, nil
	}
	return entries, err
}

// isAbsence reports that the path itself names no file. A system error is about something below it.
func isAbsence(err error) bool {
	_, below := errors.AsType[*fs.PathError](err)
	return errors.Is(err, errNoFiles) || errors.Is(err, fs.ErrNotExist) && !below
}
