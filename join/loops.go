package join

import (
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// NewLoops returns a block nested loops join, which takes no keys. It holds as
// many left rows as fit, and then scans the right once. Each call of right
// gives a fresh cursor over all its rows, always in the same order. A kind that
// emits lone right rows needs the whole left in one subtask.
func NewLoops(s spec.Join, right func(*flow.Context) (flow.Cursor, error)) flow.Operator {
	return &loops{shape: newShape(s, false), open: right}
}

type loops struct {
	flow.Bounded
	*shape
	open            func(*flow.Context) (flow.Cursor, error)
	ctx             *flow.Context
	leftIn, rightIn *narrower
	emitter         *emitter
	block           *rows.Buffer
	cursor          rowCursor // over block
	// Which rows have matched: the block's over the right's batches, and the right's over the blocks.
	leftHistory, rightHistory history
}

func (l *loops) Open(ctx *flow.Context, out flow.Output) error {
	if len(l.LeftKeys) > 0 {
		return errors.New("a nested loops join takes a condition, not keys")
	}
	account, layout := ctx.Memory, rows.NewLayout(l.left.schema, 0)
	account.ClaimShare()
	l.ctx, l.leftIn, l.rightIn = ctx, newNarrower(account, &l.left), newNarrower(account, &l.right)
	l.emitter = newEmitter(ctx, l.shape, newBatchSide(account, l.right.schema), out)
	l.block = rows.NewBuffer(account, layout)
	l.cursor = rowCursor{rowSide: newRowSide(account, layout), batchRows: ctx.BatchRows, batchBytes: ctx.BatchBytes}
	l.leftHistory.account, l.rightHistory.account = account, account
	return l.err
}

func (l *loops) Push(batch *vector.Batch) error {
	batch = l.leftIn.narrow(batch)
	for list := range slices.Chunk(batch.Selected(), l.ctx.BatchRows) {
		pressed := l.ctx.Memory.Pressed()
		fits := !pressed && l.block.Reserve(len(list), l.cursor.layout.HeapBytes(batch.Columns, list))
		if !fits && l.block.Size() >= l.ctx.BatchBytes {
			if err := l.joinBlock(false); err != nil {
				return err
			}
			if l.block.Reset(); pressed {
				l.block.Free()
			}
		}
		l.block.Append(batch.Columns, list)
	}
	return nil
}

func (l *loops) Flush(reason flow.FlushReason) error {
	if reason != flow.End {
		return nil
	}
	defer l.block.Free()
	if l.emitter.done || l.block.Len() == 0 && l.rules.right != unmatched {
		return nil
	}
	return unlessDone(l.joinBlock(true))
}

// joinBlock scans the right for the block, which ends the left if last is set.
func (l *loops) joinBlock(last bool) error {
	cursor, err := l.open(l.ctx)
	if err != nil {
		return err
	}
	e := l.emitter
	l.leftHistory.forget()
	l.rightHistory.rewind()
	err = each(l.ctx, cursor, func(right *vector.Batch) error {
		e.setRight(l.rightIn.narrow(right))
		rights := right.Selected()
		err := l.eachLeft(func(lefts []int32) error {
			if err := e.cross(lefts, rights); err != nil {
				return err
			}
			return e.flush()
		})
		if err != nil || l.rules.right == neither {
			return err
		}
		if l.rightHistory.merge(rights, e.rightMarks); !last {
			return nil
		}
		return e.finishRight(rights)
	})
	if err != nil || l.rules.left == neither {
		return err
	}
	return l.eachLeft(e.finishLeft)
}

// eachLeft makes each batch of the block the emitter's left side, with its marks so far, and calls f.
func (l *loops) eachLeft(f func(lefts []int32) error) error {
	e, h := l.emitter, &l.leftHistory
	l.cursor.words, l.cursor.pages = l.block.Words(), l.block.Pages()
	h.rewind()
	return each(l.ctx, &l.cursor, func(b *vector.Batch) error {
		e.setLeft(b)
		if l.rules.left == neither {
			return f(b.Selected())
		}
		h.merge(b.Selected(), e.leftMarks)
		err := f(b.Selected())
		h.at -= b.Len
		h.merge(b.Selected(), e.leftMarks)
		return err
	})
}
