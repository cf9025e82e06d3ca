package process

import (
	"fmt"
	"io"
	"slices"

	"github.com/millrace/millrace/internal/state/rowcodec"
)

const snapshotVersion = 1

// snapshot is what a subtask keeps outside keyed state. It is stored after the version.
type snapshot struct {
	Ended  bool
	States []storedState
}

type storedState struct {
	Name, Kind string
	Count      int
	Data       []byte
}

func (r *Runtime) snapshot(w io.Writer, ended bool) error {
	s := snapshot{Ended: ended}
	for _, local := range r.local {
		stored, err := local.stored()
		if err != nil {
			return fmt.Errorf("state %q: %w", stored.Name, err)
		}
		if stored.Count > 0 {
			s.States = append(s.States, stored)
		}
	}
	if !ended && len(s.States) == 0 {
		return nil
	}
	codec, err := rowcodec.NewGo[snapshot]()
	if err != nil {
		return err
	}
	data, err := codec.Append([]byte{snapshotVersion}, &s)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// restore reports whether the function had been told of the end of its input.
func (r *Runtime) restore(parts [][]byte) (ended bool, err error) {
	codec, err := rowcodec.NewGo[snapshot]()
	if len(parts) == 0 || err != nil {
		return false, err
	}
	byState := make([][][]byte, len(r.local))
	for i := range byState {
		byState[i] = make([][]byte, len(parts))
	}
	ended = true
	for subtask, part := range parts {
		var s snapshot
		if len(part) > 0 {
			if part[0] != snapshotVersion {
				return false, fmt.Errorf("the state of the process function has version %d, and this release reads %d; use a newer one", part[0], snapshotVersion)
			}
			if _, err := codec.Decode(&s, part[1:]); err != nil {
				return false, err
			}
		}
		if subtask == r.Context.Subtask || len(parts) != r.Context.Parallelism {
			ended = ended && s.Ended
		}
		for _, stored := range s.States {
			i := slices.IndexFunc(r.local, func(l localState) bool { return l.base().name == stored.Name && l.base().kind == stored.Kind })
			if i < 0 {
				return false, fmt.Errorf("the checkpoint has %s state %q, which would be lost; declare it again", stored.Kind, stored.Name)
			}
			byState[i][subtask] = stored.Data
		}
	}
	for i, local := range r.local {
		if err := local.restore(byState[i]); err != nil {
			return false, fmt.Errorf("state %q: %w", local.base().name, err)
		}
		local.charge()
	}
	return ended, nil
}
