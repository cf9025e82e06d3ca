package jdbc

import (
	"context"
	"slices"
	"unsafe"

	"github.com/millrace/millrace/memory"
)

// transaction holds its blocks on disk until it ends, so that it can be written again on a new connection.
type transaction struct {
	target *target
	link   *link
	// open starts it on the server. With again set, an attempt has failed, and may have left something there.
	open func(ctx context.Context, c conn, again bool) error

	spill  *memory.SpillFile
	held   []heldBlock
	sent   int // counts the held blocks that the server has
	failed bool
	buffer []byte
}

// heldBlock locates a block, whose deletes take its first bytes.
type heldBlock struct {
	extent  memory.Extent
	deletes int
}

func newTransaction(t *target, l *link, open func(ctx context.Context, c conn, again bool) error) *transaction {
	return &transaction{target: t, link: l, open: open, spill: memory.NewSpillFile("")}
}

// hold adds a block, for the next send.
func (t *transaction) hold(b block) error {
	t.buffer = append(append(t.buffer[:0], b.deletes...), b.rows...)
	extent, err := t.spill.Write(t.buffer)
	if err == nil {
		t.held = append(t.held, heldBlock{extent, len(b.deletes)})
	}
	return err
}

// heapBytes is what it keeps in memory.
func (t *transaction) heapBytes() int64 {
	return int64(cap(t.buffer) + cap(t.held)*int(unsafe.Sizeof(heldBlock{})))
}

// send brings the server up to date, and then calls finish unless that is nil. After a failure it starts from the first block.
func (t *transaction) send(finish func(context.Context, conn) error) error {
	return t.link.do(func(ctx context.Context, c conn) error {
		err := t.sendHeld(ctx, c)
		if err == nil && finish != nil {
			err = finish(ctx, c)
		}
		if t.failed = err != nil; t.failed {
			t.sent = 0
		}
		return err
	})
}

func (t *transaction) sendHeld(ctx context.Context, c conn) error {
	if t.sent == 0 {
		if err := t.open(ctx, c, t.failed); err != nil {
			return err
		}
	}
	for ; t.sent < len(t.held); t.sent++ {
		h := t.held[t.sent]
		t.buffer = slices.Grow(t.buffer[:0], h.extent.Size)[:h.extent.Size]
		if err := t.spill.Read(h.extent, t.buffer); err != nil {
			return finalError{err}
		}
		if err := c.write(ctx, t.target, block{t.buffer[:h.deletes], t.buffer[h.deletes:]}); err != nil {
			return err
		}
	}
	return nil
}

// forget drops the blocks, which the server has made durable. The next block starts a new transaction.
func (t *transaction) forget() {
	for _, h := range t.held {
		t.spill.Release(h.extent)
	}
	t.held, t.sent = t.held[:0], 0
}

func (t *transaction) close() error {
	t.link.close()
	return t.spill.Close()
}
