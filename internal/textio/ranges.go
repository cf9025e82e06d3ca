package textio

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/millrace/millrace/connector"
)

// rangedText is a file that is read as byte ranges.
type rangedText struct {
	file      connector.RandomFile
	first     int64 // where the first record starts
	options   *Options
	newReader NewReader

	mu    sync.Mutex
	lines []int64 // lines[i] newlines precede offset i*lineStep; filled on demand
}

const lineStep = 1 << 20

func rangeSplits(file connector.RandomFile, first, size int64, resumable bool, options *Options, newReader NewReader) []connector.Split {
	text := &rangedText{file: file, first: first, options: options, newReader: newReader, lines: []int64{0}}
	var splits []connector.Split
	for start := first; start < file.Size(); start += size {
		if split := (rangeSplit{text, start, min(start+size, file.Size())}); resumable {
			splits = append(splits, resumableRange{split})
		} else {
			splits = append(splits, split)
		}
	}
	return splits
}

// rangeSplit has the lines that start from start up to end.
type rangeSplit struct {
	text       *rangedText
	start, end int64
}

func (s rangeSplit) Open(task *connector.Task) (connector.Reader, error) {
	chunks, err := s.chunks(task, position{})
	if err != nil {
		return nil, err
	}
	return s.text.newReader(task, chunks), nil
}

func (s rangeSplit) chunks(task *connector.Task, from position) (*Chunks, error) {
	file := s.text.file
	at, err := file.OpenAt(task.Context)
	if err != nil {
		return nil, err
	}
	source := &rangeSource{rangeSplit: s, section: section{ReaderAtCloser: at, file: file}, offset: s.start, aligned: s.start == s.text.first}
	if from.offset > 0 {
		source.offset, source.aligned, source.nested = from.offset, true, from.nested
		// The range's last line may hold more records.
		if before := []byte{0}; from.offset >= s.end && from.offset < file.Size() {
			if _, err := at.ReadAt(before, from.offset-1); err != nil {
				return nil, errors.Join(err, at.Close())
			}
			if before[0] != s.text.options.Newline {
				source.end = from.offset + 1
			}
		}
	}
	chunks := newChunks(task, file.Name(), s.text.options, source)
	chunks.reached = from
	return chunks, nil
}

type rangeSource struct {
	rangeSplit
	section
	aligned bool  // offset is at the start of a record
	nested  bool  // as in position, for the first chunk
	offset  int64 // of the buffer

	// The last answer of firstLine.
	countedTo, counted int64
}

func (s *rangeSource) next(c *Chunks) (int, error) {
	if !s.aligned {
		if err := s.align(c); err != nil {
			return 0, err
		}
	}
	if s.offset += int64(c.length); s.offset >= s.end {
		return 0, io.EOF
	}
	c.start, s.nested = position{s.offset, s.nested}, false
	c.restart(c.buffer[c.length:])
	s.read = s.offset + int64(len(c.buffer))
	length, _, err := c.readRecords(s)
	if last := s.end - 1 - s.offset; err == nil && last < int64(length) {
		length = int(last) + bytes.IndexByte(c.buffer[last:], s.text.options.Newline) + 1
	}
	return length, err
}

// align finds the first line that starts in the range, and looks no further than its end.
func (s *rangeSource) align(c *Chunks) error {
	if err := c.reserve(c.size); err != nil {
		return err
	}
	s.aligned, s.offset = true, s.end
	for s.read = s.start - 1; s.read < s.end; {
		from := s.read
		n, err := s.Read(c.buffer[:c.size])
		if err != nil {
			return err
		}
		if i := bytes.IndexByte(c.buffer[:n], s.text.options.Newline); i >= 0 {
			s.offset = from + int64(i) + 1
			break
		}
	}
	return nil
}

func (s *rangeSource) firstLine() int64 {
	var err error
	if s.offset-s.countedTo > lineStep {
		step := s.offset / lineStep
		if s.counted, err = s.linesBeforeStep(int(step)); err != nil {
			return 0
		}
		s.countedTo = step * lineStep
	}
	n, err := s.count(s.countedTo, s.offset)
	if err != nil {
		return 0
	}
	s.countedTo, s.counted = s.offset, s.counted+n
	return s.counted + 1
}

func (s *rangeSource) linesBeforeStep(step int) (int64, error) {
	t := s.text
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := len(t.lines); i <= step; i++ {
		n, err := s.count(int64(i-1)*lineStep, int64(i)*lineStep)
		if err != nil {
			return 0, err
		}
		t.lines = append(t.lines, t.lines[i-1]+n)
	}
	return t.lines[step], nil
}

func (s *rangeSource) count(from, to int64) (int64, error) {
	counter := lineCounter{newline: s.text.options.Newline}
	_, err := io.Copy(&counter, io.NewSectionReader(s, from, to-from))
	return counter.lines, err
}

type lineCounter struct {
	newline byte
	lines   int64
}

func (c *lineCounter) Write(text []byte) (int, error) {
	c.lines += countLines(text, c.newline)
	return len(text), nil
}
