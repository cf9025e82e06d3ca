// Package closure holds the operators that call users' Go functions. They
// assert the type of a batch once, and then loop over a plain slice.
//
// The entry points take internal types: they serve the APIs, and are not for outside use.
package closure

import "github.com/millrace/millrace/internal/flow"

// function is a user's function that opens at its first use.
type function[F any] struct {
	open   flow.Opener[F]
	opened bool
	flow.Instance[F]
}

func (f *function[F]) ready(ctx *flow.Context) (err error) {
	if !f.opened {
		f.opened = true
		f.Instance, err = f.open(ctx)
	}
	return err
}

func (f *function[F]) close() error {
	if f.Close == nil {
		return nil
	}
	return f.Close()
}
