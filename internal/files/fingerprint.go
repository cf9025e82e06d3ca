package files

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
)

const (
	wholeFile        = math.MaxInt64
	fingerprintBytes = 4 << 10
	changedRemedy    = "put the file back as it was, or start the job without its checkpoints"
)

// fingerprint recognises a file, even one that has grown since, by the two ends of its first size bytes.
type fingerprint struct {
	size int64
	sum  uint32
}

// takeFingerprint covers at most size bytes.
func takeFingerprint(fsys fs.FS, name string, size int64) (_ fingerprint, _ fs.FileInfo, err error) {
	file, err := fsys.Open(name)
	if err != nil {
		return fingerprint{}, nil, fmt.Errorf("cannot read %s: %w", name, cause(err))
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return fingerprint{}, nil, err
	}
	stamp, err := fingerprintOf(file, min(size, info.Size()))
	return stamp, info, err
}

// fingerprintOf goes by the start alone if the file cannot be read at an offset.
func fingerprintOf(file io.Reader, size int64) (fingerprint, error) {
	var ends [2 * fingerprintBytes]byte
	var n, more int
	var err error
	if at, ok := file.(io.ReaderAt); !ok {
		n, err = io.ReadFull(file, ends[:min(size, fingerprintBytes)])
	} else if n, err = at.ReadAt(ends[:min(size, fingerprintBytes)], 0); err == nil && size > fingerprintBytes {
		more, err = at.ReadAt(ends[n:], size-fingerprintBytes)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil // the sum shows it
	}
	return fingerprint{size, crc32.ChecksumIEEE(ends[:n+more])}, err
}

func (f fingerprint) check(fsys fs.FS, name string) error {
	now, _, err := takeFingerprint(fsys, name, f.size)
	if err != nil {
		return err
	}
	return f.compare(now, name)
}

func (f fingerprint) compare(now fingerprint, name string) error {
	switch {
	case now.size < f.size:
		return fmt.Errorf("%s shrank from %d to %d bytes after the job began to read it; %s", name, f.size, now.size, changedRemedy)
	case now != f:
		return fmt.Errorf("%s was replaced after the job began to read it; %s", name, changedRemedy)
	}
	return nil
}
