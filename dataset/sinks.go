package dataset

import (
	"errors"
	"os"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/csvio"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/internal/typed"
)

// Write adds a sink, such as one of package filesystem, to the environment's next Execute.
func (d DataSet[T]) Write(sink connector.Sink) {
	d.declare(d.sink(func(*typed.Relation) (plan.Sink, error) {
		if sink == nil {
			return plan.Sink{}, errors.New("the sink is nil")
		}
		return plan.Sink{Sink: sink}, nil
	}))
}

// Print adds a sink that writes a line for each record to standard output.
func (d DataSet[T]) Print() { d.Write(files.NewStreamSink(os.Stdout, textio.Lines())) }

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
	d.declare(d.sink(func(*typed.Relation) (plan.Sink, error) {
		o := applyWriteOptions(options)
		if o.delimiter != 0 || o.header {
			return plan.Sink{}, errors.New("the options Delimiter and Header are for WriteAsCSV")
		}
		return plan.Sink{Sink: files.NewSink(path, textio.Lines(), o.sink)}, nil
	}))
}

// WriteAsCSV is WriteAsText for comma-separated values. Package formats/csv has more options.
func (d DataSet[T]) WriteAsCSV(path string, options ...WriteOption) {
	o := applyWriteOptions(options)
	d.Write(files.NewSink(path, csvio.Format(csvio.Options{Delimiter: o.delimiter, NoHeader: !o.header}), o.sink))
}

// sink returns the node of a sink on d.
func (d DataSet[T]) sink(build func(*typed.Relation) (plan.Sink, error)) (*plan.Node, error) {
	sink := derive[T](d, func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		op, err := build(r)
		return r.Through(at.Node(op, nil, r.Rows())), err
	})
	return sink.r.Node, sink.r.Err
}

// declare adds a sink, or the failure to build it, to the environment.
func (d DataSet[T]) declare(sink *plan.Node, err error) {
	if program := d.relation().Program; program != nil {
		program.Add(sink, err)
	}
}
