package s3

import (
	"fmt"
	"os"
	"sync"
)

// spools keeps the parts that are being filled, which S3 takes only whole, in one temporary file
// with no name. So they cost no memory and one descriptor in all, and vanish with the process.
type spools struct {
	mu   sync.Mutex
	file *os.File // nil while no spool is taken
	// named is set on a system that cannot remove an open file.
	named bool
	size  int64
	free  []spool
	taken int
}

// spool is a stretch of the file.
type spool struct {
	file         *os.File
	offset, size int64
}

func (s *spools) take(size int64) (spool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		file, err := os.CreateTemp("", "millrace-s3-")
		if err != nil {
			return spool{}, fmt.Errorf("an upload needs a temporary file: %w", err)
		}
		s.file, s.named = file, os.Remove(file.Name()) != nil
	}
	s.taken++
	if last := len(s.free) - 1; last >= 0 && s.free[last].size == size {
		reused := s.free[last]
		s.free = s.free[:last]
		return reused, nil
	}
	s.size += size
	return spool{s.file, s.size - size, size}, nil
}

func (s *spools) release(used spool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = append(s.free, used)
	if s.taken--; s.taken > 0 {
		return
	}
	if _ = s.file.Close(); s.named { // its contents are of no more use
		_ = os.Remove(s.file.Name())
	}
	s.file, s.size, s.free = nil, 0, nil
}
