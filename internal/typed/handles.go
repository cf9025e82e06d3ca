package typed

import (
	"errors"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
)

// Set is the underlying type of dataset.DataSet. The other APIs reach inside by a conversion that outside programs cannot write.
type Set struct{ set *Relation }

// Stream is that of datastream.DataStream.
type Stream struct{ stream *Relation }

// Set returns r as a data set.
func (r *Relation) Set() Set { return Set{r} }

// Stream returns r as a stream.
func (r *Relation) Stream() Stream { return Stream{r} }

// Relation returns what s holds, or the mistake of a zero one.
//
//go:noinline
func (s Set) Relation() *Relation {
	return orMistake(s.set, "the zero DataSet is not a data set; start from a source such as FromSlice")
}

// Relation returns what s holds, or the mistake of a zero one.
//
//go:noinline
func (s Stream) Relation() *Relation {
	return orMistake(s.stream, "the zero DataStream is not a stream; start from a source such as FromSlice")
}

func orMistake(r *Relation, mistake string) *Relation {
	if r == nil {
		return &Relation{Err: Here().Wrap(errors.New(mistake))}
	}
	return r
}

// InputOf returns the stream and the keys of a datastream.Input, which may be nil. Package datastream sets it.
var InputOf func(input any) (r *Relation, keys []*scalar.Expr)

// FromNode returns the relation of all the columns of a node or, unless err is nil, of the failure to build one.
func FromNode(program *plan.Program, node *plan.Node, err error) *Relation {
	r := &Relation{Program: program, Err: err}
	if err != nil {
		return r
	}
	return r.Of(node, true)
}

// StreamOf is FromNode for a stream, whose records take their fields from the node's columns by name.
// With timed, the rows have event times and watermarks.
func StreamOf(of *rowtype.Go, program *plan.Program, node *plan.Node, timed bool, err error) Stream {
	return FromNode(program, node, err).Derive(func(r *Relation, at Call) (*Relation, error) {
		r.Timed = timed
		return As(of, r, at)
	}).Stream()
}

// Plan returns r's [Relation.Rows], or its mistake.
func (r *Relation) Plan() (*plan.Node, error) {
	if r.Err != nil {
		return nil, r.Err
	}
	return r.Rows(), nil
}
