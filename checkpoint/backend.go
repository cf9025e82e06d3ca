package checkpoint

import (
	"context"

	"github.com/millrace/millrace/checkpoint/internal/keyed"
	"github.com/millrace/millrace/internal/state"
)

// NewBackend returns one subtask's keyed state. The context bounds its restore and its waits for the disk.
func NewBackend(ctx context.Context, config state.Config) (state.Backend, error) {
	backend, err := keyed.New(ctx, config)
	if err != nil {
		return nil, err
	}
	return backend, nil
}
