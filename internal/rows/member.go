package rows

// Heap returns the buffer's heap, for scattering rows that lie elsewhere or replace earlier ones.
func (b *Buffer) Heap() *Heap { return &b.heap }
