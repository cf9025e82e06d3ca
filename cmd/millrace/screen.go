package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"
)

var errClosedPipe = errors.New("the reader of the output has gone")

const (
	progressDelay    = time.Second
	progressInterval = 200 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// terminal returns the file of a stream that is a terminal, or else nil.
func terminal(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// screen is standard output and standard error, shared by rows, notices and the
// progress line. It is safe for concurrent use.
type screen struct {
	stdout, stderr io.Writer
	// rowsShareScreen is set if rows can land on the progress line.
	rowsShareScreen bool

	mu       sync.Mutex
	failed   error     // the first error in writing to stdout
	started  time.Time // of the running statement
	quiet    time.Time // since when nothing has been written near the progress line
	progress bool      // the line is showing
}

func newScreen(stdout, stderr io.Writer) *screen {
	s := &screen{stdout: stdout, stderr: stderr, rowsShareScreen: true}
	if file, ok := stdout.(*os.File); ok {
		info, err := file.Stat()
		s.rowsShareScreen = err != nil || !info.Mode().IsRegular()
	}
	return s
}

// size returns the function that measures standard output, or nil if that is no terminal that can be drawn on.
func (s *screen) size() func() (columns, rows int) {
	file := terminal(s.stdout)
	if file == nil || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func() (columns, rows int) {
		columns, rows, _ = term.GetSize(int(file.Fd()))
		return columns, rows
	}
}

// Write writes whole lines to standard output.
func (s *screen) Write(lines []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed != nil {
		return 0, s.failed
	}
	if s.rowsShareScreen {
		s.hideProgress()
	}
	if n, s.failed = s.stdout.Write(lines); isClosedPipe(s.failed) {
		s.failed = errClosedPipe
	}
	return n, s.failed
}

func isClosedPipe(err error) bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
	return errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(err, brokenPipe) || errors.Is(err, noData))
}

func (s *screen) err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

// note writes a line to standard error.
func (s *screen) note(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hideProgress()
	_, _ = fmt.Fprintln(s.stderr, line)
}

func (s *screen) hideProgress() {
	if s.progress {
		_, _ = io.WriteString(s.stderr, eraseLine)
	}
	s.progress, s.quiet = false, time.Now()
}

// restartProgress marks the start of a statement.
func (s *screen) restartProgress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hideProgress()
	s.started = s.quiet
}

// showProgress keeps a progress line on a terminal's standard error until stop is called.
func (s *screen) showProgress(rowsRead func() int64) (stop func()) {
	if terminal(s.stderr) == nil || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	s.restartProgress()
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case now := <-ticker.C:
				s.drawProgress(now, rowsRead())
			case done <- struct{}{}:
				return
			}
		}
	}()
	return func() {
		<-done
		s.restartProgress()
	}
}

func (s *screen) drawProgress(now time.Time, rows int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.quiet) >= progressDelay {
		s.progress = true
		_, _ = fmt.Fprintf(s.stderr, "%s%s read in %v", eraseLine, countRows(rows), now.Sub(s.started).Truncate(time.Second))
	}
}

// countRows gives "1 row" or "1,234 rows".
func countRows(n int64) string {
	if n == 1 {
		return "1 row"
	}
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits + " rows"
}
