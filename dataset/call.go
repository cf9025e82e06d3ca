package dataset

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/vector"
)

var (
	errZeroDataSet = errors.New("the zero DataSet is not a data set; start from a source such as FromSlice")
	errTwoEnvs     = errors.New("the data sets belong to different environments; make them from one engine.Env")
	errNilFunction = errors.New("the function is nil")
)

// call is the user's call into this package.
type call struct {
	function string
	site     string // file and line
}

func here() (at call) {
	at.function, at.site = plan.Caller()
	return at
}

func (at call) wrap(err error) error { return fmt.Errorf("%s at %s: %w", at.function, at.site, err) }

func (at call) node(op plan.Op, schema vector.Schema, inputs ...*plan.Node) *plan.Node {
	return &plan.Node{Op: op, Inputs: inputs, Schema: schema, Site: at.site}
}
