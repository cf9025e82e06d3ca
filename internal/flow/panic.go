package flow

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/millrace/millrace/memory"
)

// PanicError is a recovered panic.
type PanicError struct {
	cause  any
	origin string
}

// NewPanicError describes a panic from its value and the stack at its recovery.
func NewPanicError(cause any, stack []byte) *PanicError {
	return &PanicError{cause, panicOrigin(string(stack))}
}

// panicOrigin returns the file and line of the first frame below the panic that is not the runtime's.
func panicOrigin(stack string) string {
	_, below, _ := strings.Cut(stack, "\npanic(")
	lines := strings.Split(below, "\n")
	for i := 2; i+1 < len(lines); i += 2 {
		if !strings.HasPrefix(lines[i], "runtime.") && !strings.HasPrefix(lines[i], "internal/") {
			place, _, _ := strings.Cut(strings.TrimSpace(lines[i+1]), " +0x")
			return place
		}
	}
	return "an unknown place"
}

func (e *PanicError) Error() string {
	if errors.Is(e, memory.ErrBudget) {
		return fmt.Sprint(e.cause)
	}
	return fmt.Sprintf("panic at %s: %v", e.origin, e.cause)
}

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.cause.(error)
	return err
}

// Guard runs f, which may call a user's code outside a task, and returns its panic as an error.
func Guard(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = NewPanicError(cause, debug.Stack())
		}
	}()
	return f()
}
