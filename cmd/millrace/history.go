package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const historyEntries = 1000

// history holds the statements typed, oldest first. Its file has one per line, as a quoted string.
type history struct {
	path    string // empty if there is no file
	entries []string
}

func historyPath() string {
	if path, set := os.LookupEnv("MILLRACE_HISTORY"); set {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".millrace_history")
}

// openHistory returns a history that works even with an error, though without its file.
func openHistory(path string) (*history, error) {
	h := &history{path: path}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return new(history), err
	}
	for line := range strings.Lines(string(data)) {
		if entry, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			h.entries = append(h.entries, entry)
		}
	}
	if len(h.entries) <= 2*historyEntries {
		return h, nil
	}
	h.entries = h.entries[len(h.entries)-historyEntries:]
	return h, h.write(os.O_TRUNC, h.entries...)
}

func (h *history) add(entry string) error {
	entry = strings.TrimSpace(entry)
	if n := len(h.entries); entry == "" || n > 0 && h.entries[n-1] == entry {
		return nil
	}
	h.entries = append(h.entries, entry)
	return h.write(os.O_APPEND, entry)
}

// write gives the file up if it fails.
func (h *history) write(mode int, entries ...string) error {
	if h.path == "" {
		return nil
	}
	var lines []byte
	for _, entry := range entries {
		lines = append(strconv.AppendQuote(lines, entry), '\n')
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err == nil {
		_, err = file.Write(lines)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		h.path = ""
	}
	return err
}
