package join

import (
	"bytes"
	"context"
	"errors"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/vector"
)

// NewMerge returns a sort-merge join. The pushed left and the pulled right both
// ascend on their keys, with NULLs first. It calls right once, when it first
// needs a row, and does not close the cursor.
func NewMerge(s spec.Join, right func(*flow.Context) (flow.Cursor, error)) flow.Operator {
	return &merge{shape: newShape(s, false), open: right}
}

type merge struct {
	flow.Bounded
	*shape
	open                      func(*flow.Context) (flow.Cursor, error)
	ctx                       *flow.Context
	leftIn, rightIn           *narrower
	leftEncoder, rightEncoder *orderkey.Encoder
	reader                    *keyReader
	emitter                   *emitter
	keyColumns                []*vector.Vector
	present                   vector.Batch

	cursor           flow.Cursor
	anyRight, barren bool

	// The current right batch, which is nil after the last.
	batch     *vector.Batch
	keys      *orderkey.Keys
	rights    []int32
	first, at int // rights before first belong to a group; those before at are below the left's key

	// A key that reaches the end of a right batch may go on in the next, so its rows are copied.
	group    *spill.Store
	groupKey []byte
	history  history
}

func (m *merge) Open(ctx *flow.Context, out flow.Output) error {
	if len(m.LeftKeys) == 0 {
		return errors.New("a sort-merge join needs a key")
	}
	account := ctx.Memory
	encoder := func(schema vector.Schema, columns []int) *orderkey.Encoder {
		var keys []spec.SortKey
		for _, c := range columns {
			keys = append(keys, spec.SortKey{Column: c, NullsFirst: true})
		}
		return orderkey.NewEncoder(account, schema, keys)
	}
	m.ctx, m.leftIn, m.rightIn = ctx, newNarrower(account, &m.left), newNarrower(account, &m.right)
	m.leftEncoder, m.rightEncoder = encoder(m.Left, m.LeftKeys), encoder(m.Right, m.RightKeys)
	m.reader, m.history.account = newKeyReader(account), account
	m.emitter = newEmitter(ctx, m.shape, newBatchSide(account, m.right.schema), out)
	return m.err
}

func (m *merge) start() (err error) {
	if m.cursor != nil {
		return nil
	}
	if m.cursor, err = m.open(m.ctx); err != nil {
		return err
	}
	return m.pull()
}

// pull replaces the right batch with the next.
func (m *merge) pull() error {
	if m.ctx.Err() != nil {
		return context.Cause(m.ctx)
	}
	b, err := m.cursor.Next()
	m.batch, m.rights, m.first, m.at = nil, nil, 0, 0
	if b == nil || err != nil {
		return err
	}
	m.batch, m.keys, m.rights, m.anyRight = m.rightIn.narrow(b), m.rightEncoder.Encode(b), b.Selected(), true
	m.barren = m.barren || m.Kind == spec.LeftNotIn && b.Columns[m.RightKeys[0]].IsNull(int(m.rights[0]))
	m.emitter.setRight(m.batch)
	return nil
}

// leave finishes the right batch's rows before end, and pulls the next batch.
func (m *merge) leave(end int) error {
	if err := m.emitter.flush(); err != nil {
		return err
	}
	if err := m.emitter.finishRight(m.rights[m.first:end]); err != nil {
		return err
	}
	return m.pull()
}

func (m *merge) Push(batch *vector.Batch) error {
	if err := m.start(); err != nil {
		return err
	}
	if m.barren || m.batch == nil && m.group == nil && m.rules.left != unmatched {
		return flow.ErrDone
	}
	e, rows := m.emitter, batch.Selected()
	lefts := m.reader.present(pick(&m.keyColumns, batch, m.LeftKeys), rows)
	if m.Kind == spec.LeftNotIn && m.anyRight {
		rows = lefts
	}
	e.setLeft(m.leftIn.narrow(batch))
	if len(lefts) > 0 {
		m.present = vector.Batch{Columns: batch.Columns, Len: batch.Len, Sel: lefts}
		if err := m.joinRows(lefts, m.leftEncoder.Encode(&m.present)); err != nil {
			return err
		}
	}
	if err := e.flush(); err != nil {
		return err
	}
	return e.finishLeft(rows)
}

func (m *merge) joinRows(lefts []int32, keys *orderkey.Keys) error {
	for from := 0; from < len(lefts); {
		to := runEnd(keys, from)
		if err := m.joinKey(keys.At(from), lefts[from:to]); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// runEnd returns the index of the first key after from that differs from it.
func runEnd(keys *orderkey.Keys, from int) int {
	key, to := keys.At(from), from+1
	for to < keys.Len() && bytes.Equal(keys.At(to), key) {
		to++
	}
	return to
}

// joinKey joins left rows that share a key.
func (m *merge) joinKey(key []byte, lefts []int32) error {
	if m.group != nil {
		if bytes.Equal(key, m.groupKey) {
			return m.scanGroup(lefts)
		}
		if err := m.finishGroup(); err != nil {
			return err
		}
	}
	for m.batch != nil {
		if m.at == len(m.rights) {
			if err := m.leave(m.at); err != nil {
				return err
			}
			continue
		}
		order := bytes.Compare(m.keys.At(m.at), key)
		if order < 0 {
			m.at++
			continue
		}
		if order > 0 {
			break
		}
		if end := runEnd(m.keys, m.at); end < len(m.rights) {
			return m.emitter.cross(lefts, m.rights[m.at:end])
		}
		if err := m.collectGroup(key); err != nil {
			return err
		}
		return m.scanGroup(lefts)
	}
	return nil
}

// collectGroup moves the right rows from at on that have the key to the group, which spills if it must.
func (m *merge) collectGroup(key []byte) error {
	m.group, m.groupKey = spill.NewStore(m.ctx.Job, m.ctx.Name, m.right.schema, 1), append(m.groupKey[:0], key...)
	m.history.forget()
	writer, alone := m.group.Writer(), *m.ctx
	alone.Subtask = 0
	if err := writer.Open(&alone, nil); err != nil {
		return err
	}
	for m.batch != nil && bytes.Equal(m.keys.At(m.at), key) {
		end := runEnd(m.keys, m.at)
		if err := writer.Push(&vector.Batch{Columns: m.batch.Columns, Len: m.batch.Len, Sel: m.rights[m.at:end]}); err != nil {
			return err
		}
		if end < len(m.rights) {
			m.first, m.at = end, end
			break
		}
		if err := m.leave(m.at); err != nil {
			return err
		}
	}
	return writer.Flush(flow.End)
}

// scanGroup joins left rows to the group or, if there are none, finishes its
// rows. No row of the right batch has been offered yet, so it has no marks to lose.
func (m *merge) scanGroup(lefts []int32) error {
	e, reader := m.emitter, m.group.Open(m.ctx.Memory)
	defer reader.Close()
	m.history.rewind()
	err := each(m.ctx, reader, func(b *vector.Batch) error {
		e.setRight(b)
		if err := e.cross(lefts, b.Selected()); err != nil {
			return err
		}
		if err := e.flush(); err != nil || m.rules.right == neither {
			return err
		}
		if m.history.merge(b.Selected(), e.rightMarks); len(lefts) > 0 {
			return nil
		}
		return e.finishRight(b.Selected())
	})
	if m.batch != nil {
		e.setRight(m.batch)
	}
	return err
}

func (m *merge) finishGroup() error {
	if m.group != nil && m.rules.right != neither {
		if err := m.scanGroup(nil); err != nil {
			return err
		}
	}
	return m.Close()
}

func (m *merge) Flush(reason flow.FlushReason) error {
	if reason != flow.End || m.emitter.done || m.rules.right == neither {
		return nil
	}
	err := m.start()
	if err == nil {
		err = m.finishGroup()
	}
	for err == nil && m.batch != nil {
		if m.rules.right == matched {
			return unlessDone(m.leave(len(m.rights)))
		}
		err = m.leave(len(m.rights))
	}
	return unlessDone(err)
}

// Close drops the group.
func (m *merge) Close() error {
	group := m.group
	if m.group = nil; group == nil {
		return nil
	}
	return group.Close()
}
