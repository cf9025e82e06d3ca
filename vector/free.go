package vector

// Free empties the builder and returns its memory to the account. It can be used again.
func (b *Builder) Free() {
	for _, chunk := range b.chunks {
		b.account.Free(chunk)
	}
	for _, page := range [][]byte{b.data, b.valid, b.spare, b.indexes} {
		b.account.Free(page)
	}
	for _, child := range b.children {
		child.Free()
	}
	*b = Builder{account: b.account, width: b.width, children: b.children, out: Vector{Type: b.out.Type, Children: b.out.Children}}
}

// Free empties the builder and returns its memory to the account. It can be used again.
func (b *BatchBuilder) Free() {
	for _, column := range b.Columns {
		column.Free()
	}
	b.len = 0
}
