package files

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
	"github.com/millrace/millrace/vector"
)

// Metadata lists the facts about a row's file that a table can have as columns.
var Metadata = vector.Schema{
	{Name: "file.path", Type: vector.String.Type()},
	{Name: "file.name", Type: vector.String.Type()},
	{Name: "file.size", Type: vector.Int64.Type()},
	{Name: "file.modification-time", Type: vector.Type{Kind: vector.Instant, Precision: 3}},
}

// metadataMark sets the names of metadata columns apart from those of the files.
const metadataMark = "$"

// Source returns the source of the schema's columns and then some of [Metadata],
// from the files whose absolute paths match the pattern, which may be nil. With no
// schema it infers one, with a column for every key=value folder. With an interval it watches the path.
func (t Table) Source(schema, metadata vector.Schema, pattern *regexp.Regexp, interval time.Duration) (connector.Source, error) {
	s := NewSource(t.Path, t.Format, SourceOptions{S3: t.S3, Within: t.Within}).(*source)
	if interval > 0 {
		s = s.watched(interval)
	}
	s.adjust = func(entries []entry, err error) ([]entry, error) {
		if err != nil && (len(schema) == 0 || !errors.Is(err, errNoFiles)) {
			return nil, err
		}
		kept := entries[:0]
		for _, e := range entries {
			absolute, err := absolutePath(e.name)
			if err != nil {
				return nil, err
			}
			if pattern == nil || pattern.MatchString(absolute) {
				e.folders = append(t.partitionFolders(e.folders, len(schema) == 0), metadataFolders(metadata, absolute, e.info)...)
				kept = append(kept, e)
			}
		}
		if len(kept) == 0 && len(schema) == 0 {
			return nil, errors.New("no file in " + t.Path + " matches the pattern " + pattern.String())
		}
		return kept, nil
	}
	if len(schema) == 0 {
		return s, nil
	}
	declared := slices.Clone(schema)
	for _, field := range metadata {
		field.Name = metadataMark + field.Name
		declared = append(declared, field)
	}
	return s.Declare(declared)
}

func absolutePath(name string) (string, error) {
	if objects.IsAddress(name) {
		return name, nil
	}
	absolute, err := filepath.Abs(name)
	return filepath.ToSlash(absolute), err
}

// partitionFolders keeps the folders of the table's keys, or of all keys, with NULL under its usual name.
func (t Table) partitionFolders(folders []string, all bool) (kept []string) {
	for _, folder := range folders {
		if key, value, ok := strings.Cut(folder, "="); ok && (all || slices.Contains(t.PartitionKeys, unescape(key))) {
			if unescape(value) == t.NullPartition {
				folder = key + "=" + nullFolder
			}
			kept = append(kept, folder)
		}
	}
	return kept
}

// metadataFolders presents metadata as partition values, which are likewise constant in a file and let filters skip it.
func metadataFolders(metadata vector.Schema, absolute string, info fs.FileInfo) (folders []string) {
	for _, field := range metadata {
		text := absolute
		switch field.Name {
		case "file.name":
			text = path.Base(absolute)
		case "file.size":
			text = strconv.FormatInt(info.Size(), 10)
		case "file.modification-time":
			text = info.ModTime().UTC().Format("2006-01-02 15:04:05.000")
		}
		folders = append(folders, metadataMark+field.Name+"="+string(appendEscaped(nil, []byte(text))))
	}
	return folders
}

// Extension returns the extension of the path, or else of the first file that it
// names, in lower case and without that of a compression.
func (t Table) Extension(known func(extension string) bool) (string, error) {
	extensionOf := func(name string) string {
		if ByExtension.forPath(name) != Uncompressed {
			name = strings.TrimSuffix(name, filepath.Ext(name))
		}
		return strings.ToLower(filepath.Ext(name))
	}
	if extension := extensionOf(t.Path); known(extension) || t.Path == "-" {
		return extension, nil
	}
	entries, err := NewSource(t.Path, nil, SourceOptions{S3: t.S3, Within: t.Within}).(*source).list(context.Background())
	if err != nil {
		return "", err
	}
	return extensionOf(entries[0].name), nil
}
