package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	dataVersion = 1
	versionLine = "millrace server data, version %d\n"
)

// dataFolder is what a server keeps across its runs. One process has it at a time.
type dataFolder struct {
	root string
	lock *os.File
}

// scriptRecord is stored from a script's submission until its end. It holds the script's secrets.
type scriptRecord struct {
	ID  string `json:"id"` // sorts by the time of submission
	SQL string `json:"sql"`
	// Done counts the statements that have ended.
	Done int `json:"done"`
}

func (d *dataFolder) scripts() string     { return filepath.Join(d.root, "scripts") }
func (d *dataFolder) checkpoints() string { return filepath.Join(d.root, "checkpoints") }
func (d *dataFolder) savepoints() string  { return filepath.Join(d.root, "savepoints") }

func openDataFolder(path string) (_ *dataFolder, err error) {
	d := &dataFolder{}
	if d.root, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(d.root, 0o700); err != nil {
		return nil, err
	}
	if err := d.checkVersion(); err != nil {
		return nil, err
	}
	if d.lock, err = lockFile(filepath.Join(d.root, "lock")); err != nil {
		return nil, fmt.Errorf("another server may be using %s: %w", d.root, err)
	}
	for _, folder := range []string{d.scripts(), d.checkpoints(), d.savepoints()} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, errors.Join(err, d.close())
		}
	}
	return d, nil
}

func (d *dataFolder) close() error { return d.lock.Close() }

func (d *dataFolder) checkVersion() error {
	path := filepath.Join(d.root, "VERSION")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return writeDurably(path, fmt.Appendf(nil, versionLine, dataVersion))
	} else if err != nil {
		return err
	}
	var version int
	if _, err := fmt.Sscanf(string(text), versionLine, &version); err != nil {
		return fmt.Errorf("%s is not that of a server's data folder; name an empty folder", path)
	}
	if version > dataVersion {
		return fmt.Errorf("%s has version %d, and this release reads up to %d; use a newer release", d.root, version, dataVersion)
	}
	return nil
}

func (d *dataFolder) recordPath(id string) string { return filepath.Join(d.scripts(), id+".json") }

func (d *dataFolder) store(record scriptRecord) error {
	text, err := json.Marshal(record)
	return cmp.Or(err, writeDurably(d.recordPath(record.ID), text))
}

// forget removes the record first, since without its checkpoints a script would run from the start.
func (d *dataFolder) forget(id string, keepCheckpoints bool) error {
	err := os.Remove(d.recordPath(id))
	if syncFolder(d.scripts()); err != nil || keepCheckpoints {
		return err
	}
	return os.RemoveAll(filepath.Join(d.checkpoints(), id))
}

// records returns the oldest first.
func (d *dataFolder) records() (records []scriptRecord, err error) {
	entries, err := os.ReadDir(d.scripts())
	for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".json") }) {
		var record scriptRecord
		path := filepath.Join(d.scripts(), entry.Name())
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if json.Unmarshal(text, &record) != nil || record.ID+".json" != entry.Name() {
			return nil, fmt.Errorf("%s is damaged; repair it, or remove it to give its script up", path)
		}
		records = append(records, record)
	}
	return records, err
}

// writeDurably leaves the old content or the new, whenever the machine stops.
func writeDurably(path string, content []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	defer syncFolder(filepath.Dir(path))
	return os.Rename(file.Name(), path)
}

// syncFolder does nothing on the systems that cannot.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
}
