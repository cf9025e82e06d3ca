// Package closure holds the operators that call users' Go functions. They
// assert the type of a batch once, and then loop over a plain slice. Only those loops are generic.
//
// The entry points take internal types: they serve the APIs, and are not for outside use.
package closure

import "github.com/millrace/millrace/internal/flow"

// function is a user's function that opens at its first use.
type function struct {
	open   func(*flow.Context) (onEnd func() error, err error)
	opened bool
	onEnd  func() error // may be nil
}

func (f *function) ready(ctx *flow.Context) (err error) {
	if !f.opened {
		f.opened = true
		f.onEnd, err = f.open(ctx)
	}
	return err
}

func (f *function) close() error {
	if f.onEnd == nil {
		return nil
	}
	return f.onEnd()
}

// opening has f open a user's function, and returns where that is kept from then on.
//
//go:noinline
func opening[F any](f *function, open flow.Opener[F]) *F {
	call := new(F)
	f.open = func(ctx *flow.Context) (func() error, error) {
		instance, err := open(ctx)
		*call = instance.Call
		return instance.Close, err
	}
	return call
}
