package checkpoint

import (
	"context"
	"errors"

	"github.com/millrace/millrace/internal/state"
)

// NewBackend returns one subtask's keyed state.
func NewBackend(ctx context.Context, config state.Config) (state.Backend, error) {
	return nil, errors.New("the backend is being written")
}
