package checkpoint

import (
	"context"
	"errors"
	"fmt"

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

// ExplainDamage adds the checkpoint and the remedy to an error about a damaged state file, and returns any other as it is.
// With inFolder, the checkpoint is in the job's own folder.
func ExplainDamage(err error, address string, id int64, inFolder bool) error {
	if !errors.Is(err, errDamaged) && !keyed.IsDamage(err) {
		return err
	}
	remedy := "restore from another savepoint"
	if inFolder {
		remedy = howToGoBack
	}
	return fmt.Errorf("cannot resume from %s: checkpoint %d: %w; %s", address, id, err, remedy)
}
