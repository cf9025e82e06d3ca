package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

// tailSplit is whichever file has a path: one after another, as they are rotated or truncated.
type tailSplit struct {
	divider
	name string
}

func (s *tailSplit) ID() string { return path.Clean(filepath.ToSlash(s.name)) }

func (s *tailSplit) Open(task *connector.Task) (connector.Reader, error) {
	return &tailReader{tailSplit: s, task: task}, nil
}

func (s *tailSplit) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	stamp, at, err := parsePosition(position)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	r := &tailReader{tailSplit: s, task: task}
	if stamp.size == 0 {
		return r, nil
	}
	name, err := s.find(stamp)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	r.file, r.rows.at = &followed{name: s.name, file: file, stamp: stamp}, at
	return r, nil
}

// find returns the file that was being read: the one at the path, or else the last that was rotated away from it.
func (s *tailSplit) find(stamp fingerprint) (string, error) {
	refusal := stamp.check(hostFS{}, s.name)
	if refusal == nil {
		return s.name, nil
	}
	folder, base := filepath.Dir(s.name), filepath.Base(s.name)
	siblings, _ := os.ReadDir(folder) // the refusal stands
	var newest fs.FileInfo
	for _, sibling := range siblings {
		info, err := sibling.Info()
		rotated := err == nil && info.Mode().IsRegular() && info.Name() != base && strings.HasPrefix(info.Name(), base)
		if rotated && (newest == nil || info.ModTime().After(newest.ModTime())) {
			newest = info
		}
	}
	if newest == nil || stamp.check(hostFS{}, filepath.Join(folder, newest.Name())) != nil {
		return "", refusal
	}
	return filepath.Join(folder, newest.Name()), nil
}

type tailReader struct {
	*tailSplit
	task *connector.Task
	file *followed // nil between files
	rows partsReader
}

func (r *tailReader) AppendPosition(dst []byte) []byte {
	if r.file == nil || r.rows.at.rows == 0 {
		return place{}.appendTo(dst, fingerprint{})
	}
	return r.rows.at.appendTo(dst, r.file.stamp)
}

func (r *tailReader) Read() (*vector.Batch, error) {
	for {
		batch, err := r.readFile()
		if !isEnd(err) && !errors.Is(err, errTruncated) {
			return batch, err
		}
		if errors.Is(err, errTruncated) {
			r.report(r.name + " was truncated, and is read again from its start")
		}
		if err := r.Close(); err != nil {
			return nil, err
		}
	}
}

func (r *tailReader) readFile() (_ *vector.Batch, err error) {
	if r.file == nil {
		if err := r.awaitFile(); err != nil {
			return nil, err
		}
	}
	if r.rows.task == nil {
		r.rows.task, r.rows.name = r.task, r.name
		if r.rows.parts, err = r.divide(r.task.Context, textio.Live{File: r.file, From: r.file.from}); err != nil {
			return nil, err
		}
		for _, part := range r.rows.parts {
			if _, isText := part.(*textio.Ordered); !isText {
				return nil, fmt.Errorf("%s: only text, CSV and JSON can be tailed, not %s; watch the folder instead", r.name, r.format)
			}
		}
	}
	return r.rows.Read()
}

func (r *tailReader) awaitFile() error {
	for wait := (backoff{}); ; {
		if info, err := os.Stat(r.name); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file, and so cannot be tailed; watch a folder, and read a pipe as a plain source", r.name)
		}
		file, err := os.Open(r.name)
		if err == nil {
			if r.file = (&followed{name: r.name, file: file}); wait.last > 0 {
				r.report("")
			}
			return nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if wait.last == 0 {
			r.report("waiting for " + r.name + " to appear")
		}
		if err := wait.sleep(r.task.Context); err != nil {
			return err
		}
	}
}

func (r *tailReader) report(trouble string) {
	if r.task.Report != nil {
		r.task.Report(trouble)
	}
}

func (r *tailReader) Close() error {
	err := r.rows.Close()
	if r.file != nil {
		err = cmp.Or(err, r.file.file.Close())
	}
	r.file, r.rows = nil, partsReader{}
	return err
}

// backoff polls often while a file is busy, and seldom once it is idle.
type backoff struct{ last time.Duration }

func (b *backoff) sleep(ctx context.Context) error {
	const shortest, longest = time.Millisecond, 100 * time.Millisecond
	b.last = min(max(2*b.last, shortest), longest)
	select {
	case <-time.After(b.last):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
