package dataset

import (
	"errors"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/csvio"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/internal/typed"
)

// Write adds a sink, such as one of package filesystem, to the environment's next Execute.
func (d DataSet[T]) Write(sink connector.Sink) { write(d.relation(), sink, nil) }

func write(r *typed.Relation, sink connector.Sink, mistake error) {
	r.Sink(plan.Sink{Sink: sink}, mistake).Declare()
}

// Print adds a sink that writes a line for each record to standard output.
func (d DataSet[T]) Print() { d.Write(typed.Printer()) }

// WriteOption is a choice of WriteAsText or WriteAsCSV.
type WriteOption struct{ apply func(*writeOptions) }

type writeOptions struct {
	sink      files.SinkOptions
	delimiter rune
	header    bool
}

// Overwrite replaces an existing file when the job succeeds. Without it, one is an error.
func Overwrite() WriteOption { return WriteOption{func(o *writeOptions) { o.sink.Overwrite = true }} }

// Delimiter parts the fields of CSV with something other than a comma.
func Delimiter(r rune) WriteOption { return WriteOption{func(o *writeOptions) { o.delimiter = r }} }

// Header starts CSV with a line of the field names.
func Header() WriteOption { return WriteOption{func(o *writeOptions) { o.header = true }} }

func applyWriteOptions(options []WriteOption) (o writeOptions) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(&o)
		}
	}
	return o
}

// WriteAsText adds a sink that writes a line for each record to a file, which
// appears whole when the job succeeds. The path "-" is standard output.
func (d DataSet[T]) WriteAsText(path string, options ...WriteOption) {
	writeText(d.relation(), path, options)
}

func writeText(r *typed.Relation, path string, options []WriteOption) {
	var mistake error
	o := applyWriteOptions(options)
	if o.delimiter != 0 || o.header {
		mistake = errors.New("the options Delimiter and Header are for WriteAsCSV")
	}
	write(r, files.NewSink(path, textio.Lines(), o.sink), mistake)
}

// WriteAsCSV is WriteAsText for comma-separated values. Package formats/csv has more options.
func (d DataSet[T]) WriteAsCSV(path string, options ...WriteOption) {
	d.Write(csvSink(path, options))
}

func csvSink(path string, options []WriteOption) connector.Sink {
	o := applyWriteOptions(options)
	return files.NewSink(path, csvio.Format(csvio.Options{Delimiter: o.delimiter, NoHeader: !o.header}), o.sink)
}
