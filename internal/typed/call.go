package typed

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Call is the user's call into an API.
type Call struct {
	Function string
	Site     string // file and line
}

// Here returns the call that is being made.
func Here() (at Call) {
	at.Function, at.Site = plan.Caller()
	return at
}

func (at Call) Wrap(err error) error { return fmt.Errorf("%s at %s: %w", at.Function, at.Site, err) }

func (at Call) Node(op plan.Op, schema vector.Schema, inputs ...*plan.Node) *plan.Node {
	return &plan.Node{Op: op, Inputs: inputs, Schema: schema, Site: at.Site}
}

var errNilFunction = errors.New("the function is nil")

// RequireFunctions fails unless a user's functions are present.
func RequireFunctions(present bool) error {
	if !present {
		return errNilFunction
	}
	return nil
}

// Invalid returns an expression that fails to bind.
func Invalid(err error) expr.Expr {
	return expr.Expr(scalar.Wrap(&scalar.Expr{Op: scalar.Invalid, Name: "invalid", Err: Here().Wrap(err)}, ""))
}
