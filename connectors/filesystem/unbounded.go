package filesystem

import (
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
)

// Watch is [Source] for a streaming job that also reads the files which appear later, and looks for them
// at an interval. Each path is read once, so write a file under a name that starts with . or _, and rename it.
// There need be no file, nor folder, at first if the schema is declared.
func Watch(path string, format connector.Format, interval time.Duration) connector.Source {
	return files.NewWatch(path, format, interval)
}

// Tail reads a file of text, CSV or JSON from its start, and then the lines that are appended to it, in a
// streaming job. A line waits for its line feed. When the file is rotated or truncated, Tail goes on with the
// start of the new one. The file need not exist at first if the schema is declared.
func Tail(path string, format connector.Format) connector.Source { return files.NewTail(path, format) }
