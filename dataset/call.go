package dataset

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"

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

var functionPrefix = reflect.TypeFor[call]().PkgPath() + "."

func here() (at call) {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		name, ours := strings.CutPrefix(frame.Function, functionPrefix)
		if !ours {
			at.site = fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
			break
		}
		name = strings.ReplaceAll(name, "[...]", "")
		at.function = name[strings.LastIndexByte(name, '.')+1:]
	}
	return at
}

func (at call) wrap(err error) error { return fmt.Errorf("%s at %s: %w", at.function, at.site, err) }

func (at call) node(op plan.Op, schema vector.Schema, inputs ...*plan.Node) *plan.Node {
	return &plan.Node{Op: op, Inputs: inputs, Schema: schema, Site: at.site}
}
