package streamagg

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// distinct hands some calls only the rows that change which values a group has. Its table is keyed by group
// and value. An entry has a bit for each call that has seen the value or, under retraction, a count for each.
type distinct struct {
	*accumulators
	own   []int // the columns of the value
	calls []*call
	table state.Table
	list  []int
	key   columns
	masks []uint64 // by row, the calls that it concerns
	news  []int32  // the positions of the rows that change something
}

const callsPerMask = 64

func (a *accumulators) openDistinct() (err error) {
	for _, c := range a.calls {
		if !c.deduplicated {
			continue
		}
		i := slices.IndexFunc(a.distinct, func(d *distinct) bool { return slices.Equal(d.own, c.Distinct) && len(d.calls) < callsPerMask })
		if i < 0 {
			i, a.distinct = len(a.distinct), append(a.distinct, &distinct{accumulators: a, own: c.Distinct, list: slices.Concat(a.Keys, c.Distinct)})
		}
		a.distinct[i].calls = append(a.distinct[i].calls, c)
	}
	for i, d := range a.distinct {
		s := state.Spec{Name: fmt.Sprint(a.prefix, "distinct-", i), Key: a.Input.Select(d.list), Partition: a.partition, Words: 1, Layout: "v1 mask"}
		if a.Retracts {
			s.Words, s.Layout = len(d.calls), "v1 counts"
		}
		if d.table, err = a.ctx.State.Table(s); err != nil {
			return err
		}
	}
	return nil
}

func (d *distinct) apply(namespace int64, g groups, b *vector.Batch, retracts bool) error {
	ids, err := d.table.Upsert(namespace, pick(&d.key, b.Columns, d.list), b.Sel, b.Len)
	if err != nil {
		return err
	}
	masks := d.concerned(b)
	if d.news = d.news[:0]; d.Retracts {
		d.count(ids, masks, retracts)
	} else {
		words, stride := d.table.Words()
		for i, id := range ids {
			if seen := &words[int(id)*stride]; masks[i]&^*seen != 0 {
				masks[i], *seen, d.news = masks[i]&^*seen, *seen|masks[i], append(d.news, int32(i))
			}
		}
	}
	rows := b.Selected()
	for bit, c := range d.calls {
		d.filtered.of(b)
		for _, i := range d.news {
			if masks[i]>>bit&1 != 0 {
				d.filtered.add(g.IDs[i], rows[i])
			}
		}
		if err := c.apply(g.with(d.filtered.ids), &d.filtered.batch, retracts); err != nil {
			return err
		}
	}
	return nil
}

// concerned lends, for each selected row, the calls whose filter it passes.
func (d *distinct) concerned(b *vector.Batch) []uint64 {
	var always uint64
	for bit, c := range d.calls {
		if !c.Filtered {
			always |= 1 << bit
		}
	}
	masks := fill(sized(&d.masks, b.Rows()), always)
	for bit, c := range d.calls {
		if c.Filtered {
			v := d.condition.Flatten(b.Columns[c.Filter], b.Sel)
			valid, truths := v.Valid, v.Data[:len(masks)]
			for i := range masks {
				masks[i] |= truth(valid, truths, i) << (bit & 63)
			}
		}
	}
	return masks
}

// count leaves in each mask the calls for which the value appears or vanishes.
func (d *distinct) count(ids []int32, masks []uint64, retracts bool) {
	words, stride := d.table.Words()
	for i, id := range ids {
		counts, changed := words[int(id)*stride:][:len(d.calls)], uint64(0)
		for bit, count := range counts {
			switch {
			case masks[i]>>bit&1 == 0 || retracts && count == 0:
				continue
			case retracts:
				counts[bit]--
			default:
				counts[bit]++
			}
			if count == 0 || counts[bit] == 0 {
				changed |= 1 << bit
			}
		}
		if masks[i] = changed; changed != 0 {
			d.news = append(d.news, int32(i))
		}
	}
	for _, id := range ids {
		if slices.Max(words[int(id)*stride:][:len(d.calls)]) == 0 {
			d.table.Delete(id)
		}
	}
}

// dropDistinct forgets the values of a namespace.
func (a *accumulators) dropDistinct(namespace int64) error {
	for _, d := range a.distinct {
		if err := d.table.Drop(namespace); err != nil {
			return err
		}
	}
	return nil
}

func (a *accumulators) distinctTables() (tables []state.Table) {
	for _, d := range a.distinct {
		tables = append(tables, d.table)
	}
	return tables
}

func fill[T any](s []T, value T) []T {
	for i := range s {
		s[i] = value
	}
	return s
}
