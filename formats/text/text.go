// Package text is the format of plain lines, for logs and other text that a job parses by itself.
// In a queue, each whole message is a value.
//
// Importing the package also registers the SQL format 'raw'.
package text

import (
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/textio"
)

// Format reads each line, without its LF or CRLF, as the STRING column "value",
// or as any one declared STRING or BYTES column. A byte-order mark is dropped
// and UTF-16 with one is converted; other bytes are kept as they are.
//
// It writes a line per row: the text of its value, or (a, b) for several columns.
func Format() connector.Format { return textio.Lines() }
