package streamagg

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/state"
)

const windowVersion = 1

// uneven is the end of the last window that each key group has fired, while they differ. They may after
// rescaling: subtasks see the clock, and idle inputs, at different moments.
type uneven struct {
	fired  []int64
	latest int64
	hasher *keys.Hasher
	due    []int32
}

// Snapshot writes how far the subtask has fired and then, if some are further, how far each key group has.
func (o *windowOperator) Snapshot(w io.Writer) error {
	data := binary.LittleEndian.AppendUint64([]byte{windowVersion}, uint64(o.fired))
	if o.uneven != nil && o.uneven.latest > o.fired {
		for _, fired := range o.uneven.fired {
			data = binary.LittleEndian.AppendUint64(data, uint64(max(fired, o.fired)))
		}
	}
	_, err := w.Write(data)
	return err
}

// Restore goes on from the least progress of the subtask's key groups, so that no window is lost.
func (o *windowOperator) Restore(parts [][]byte) error {
	const header = 9
	u := &uneven{fired: make([]int64, keys.Groups), latest: flow.MinTime}
	if slices.ContainsFunc(parts, func(part []byte) bool {
		return len(part) != header && len(part) != header+8*keys.Groups || part[0] != windowVersion
	}) {
		return fmt.Errorf("the checkpoint's window state is not of version %d; restore it with the release that wrote it", windowVersion)
	}
	if o.fired = flow.MaxTime; len(parts) == 0 {
		o.fired = o.clock.Horizon(flow.MinTime)
	}
	for group := 0; group < keys.Groups && len(parts) > 0; group++ {
		if keys.Owner(group, o.ctx.Parallelism) != o.ctx.Subtask {
			continue
		}
		progress := parts[keys.Owner(group, len(parts))][1:]
		if len(progress) > header {
			progress = progress[8+8*group:]
		}
		fired := int64(binary.LittleEndian.Uint64(progress))
		u.fired[group], o.fired, u.latest = fired, min(o.fired, fired), max(u.latest, fired)
	}
	if o.fired == o.clock.Horizon(flow.MaxTime) && o.ctx.Stream.Watermark() == flow.MinTime {
		o.fired = o.clock.Horizon(flow.MinTime) // event time starts afresh after a drained job
	} else if u.latest > o.fired {
		o.uneven, u.hasher = u, keys.NewHasher(o.ctx.Memory)
	}
	o.setHorizons()
	o.announce()
	return nil
}

// unfired returns the groups that have yet to emit the window with that end.
func (o *windowOperator) unfired(end int64, table state.Table, g groups) groups {
	u := o.uneven
	if u == nil || end > u.latest || len(g.IDs) == 0 {
		return g
	}
	u.due = u.due[:0]
	for i, hash := range u.hasher.Hash(table.Keys(g.IDs)[:len(o.spec.Keys)], nil, len(g.IDs)) {
		if u.fired[keys.Group(hash)] < end {
			u.due = append(u.due, g.IDs[i])
		}
	}
	return g.with(u.due)
}
