// Package print is the SQL connector that writes a line such as +I[1, text] for
// each row, to the session's output. Import it for its effect:
//
//	import _ "github.com/millrace/millrace/connectors/print"
package print

import (
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/direct"
	"github.com/millrace/millrace/vector"
)

func init() { connector.Register("print", connector.Driver{Sink: newSink}) }

// turn is shared by all tables and jobs, since they may have one output.
var turn sync.Mutex

func newSink(table *connector.Table) (connector.Sink, error) {
	identifier, _ := table.Options.Lookup("print-identifier")
	output := table.Output
	if table.Options.Bool("standard-error", false) {
		output = os.Stderr
	}
	return direct.Sink{Name: "print", Accepts: connector.Retract, Open: func(task *connector.Task) func(*vector.Batch) error {
		p := &printer{output: output, prefix: prefix(identifier, task), row: newRowAppender(table.Schema), blockBytes: task.BatchBytes}
		return p.write
	}}, nil
}

func prefix(identifier string, task *connector.Task) string {
	if task.Parallelism > 1 {
		if identifier != "" {
			identifier += ":"
		}
		identifier += strconv.Itoa(task.Subtask + 1)
	}
	if identifier == "" {
		return ""
	}
	return identifier + "> "
}

type printer struct {
	output     io.Writer
	prefix     string
	row        rowAppender
	blockBytes int
	block      []byte
}

func (p *printer) write(batch *vector.Batch) error {
	rows := batch.Selected()
	for i, row := range rows {
		kind := vector.Insert
		if batch.Kinds != nil {
			kind = batch.Kinds[row]
		}
		p.block = append(p.row(append(p.block, p.prefix...), kind, batch.Columns, int(row)), '\n')
		if len(p.block) >= p.blockBytes || i == len(rows)-1 {
			if err := p.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *printer) flush() error {
	turn.Lock()
	defer turn.Unlock()
	_, err := p.output.Write(p.block)
	p.block = p.block[:0]
	return err
}
