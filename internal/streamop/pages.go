package streamop

import (
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// Owner is an entry of a table, with its key.
type Owner struct {
	Keys []*vector.Vector
	Row  int32 // in Keys
	ID   int32
}

// Pages holds the bytes of a key in numbered parts, so that it can have more than fit in memory.
// Page 0 is the bytes of the key's own entry, and the others are in a second table. An absent page is empty.
type Pages struct {
	// Namespace is that of all calls.
	Namespace int64

	owners, rest state.Table
	keys         []*vector.Vector
	number       vector.Vector
	value        [1]int64
	row          [1]int32
}

// NewPages opens the second table of the one that was made from the spec.
func NewPages(store state.Store, owners state.Table, of state.Spec) (*Pages, error) {
	key := append(slices.Clip(of.Key), vector.Field{Name: "$page", Type: vector.Int64.Type()})
	rest, err := store.Table(state.Spec{Name: of.Name + " pages", Key: key, Partition: of.Partition, Layout: of.Layout})
	p := &Pages{owners: owners, rest: rest}
	p.number = vector.Vector{Type: vector.Int64.Type(), Encoding: vector.Constant, Data: vector.Cast[byte](p.value[:])}
	return p, err
}

// Locate returns where a page is, until the next call. The id is -1 if it is absent and not to be created.
func (p *Pages) Locate(owner Owner, page int64, create bool) (state.Table, int32, error) {
	if page == 0 {
		return p.owners, owner.ID, nil
	}
	p.value[0], p.row[0], p.number.Len = page, owner.Row, int(owner.Row)+1
	if len(owner.Keys) > 0 {
		p.number.Len = owner.Keys[0].Len
	}
	p.keys = append(append(p.keys[:0], owner.Keys...), &p.number)
	find := p.rest.Find
	if create {
		find = p.rest.Upsert
	}
	ids, err := find(p.Namespace, p.keys, p.row[:], p.number.Len)
	if err != nil {
		return nil, -1, err
	}
	return p.rest, ids[0], nil
}

// Read lends a page until the next call.
func (p *Pages) Read(owner Owner, page int64) ([]byte, error) {
	table, id, err := p.Locate(owner, page, false)
	if id < 0 {
		return nil, err
	}
	return table.Bytes(id), nil
}

// Write replaces a page. The data must not be lent from another page than 0.
func (p *Pages) Write(owner Owner, page int64, data []byte) error {
	table, id, err := p.Locate(owner, page, len(data) > 0)
	switch {
	case id < 0:
	case len(data) == 0 && page != 0:
		table.Delete(id)
	default:
		table.SetBytes(id, data)
	}
	return err
}

// Drop deletes a namespace from both tables.
func (p *Pages) Drop(namespace int64) error {
	return errors.Join(p.owners.Drop(namespace), p.rest.Drop(namespace))
}
