package streamjoin

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

// directory is a source that notes the keys that it is asked for.
type directory struct {
	rows    []flowtest.Row
	columns []int
	asked   []int64
}

func (d *directory) NewSearcher(_ *connector.Task, _, columns []int) (connector.Searcher, error) {
	d.columns = columns
	return d, nil
}

func (d *directory) Close() error { return nil }

func (d *directory) Search(keys *vector.Batch) (*vector.Batch, []int32, error) {
	var found []flowtest.Row
	var matched []int32
	for i, key := range flowtest.Rows(keys) {
		d.asked = append(d.asked, number(key, 0))
		for _, r := range d.rows {
			if r[keyColumn].Compare(key[0]) == 0 {
				found, matched = append(found, r), append(matched, int32(i))
			}
		}
	}
	batch := flowtest.Batch(sideSchema, found)
	batch.Columns = streamop.Pick(nil, batch, d.columns)
	return batch, matched, nil
}

func TestLookupJoinsEqualTheReference(t *testing.T) {
	for seed := range 8 {
		source := &directory{}
		for i := range int64(20) {
			source.rows = append(source.rows, row(i*i%7, i%8, i))
		}
		s := Lookup{Join: newJoin(t, innerOrLeft[seed%2], true, seed&2 != 0), Source: source, Cache: Cache{Enabled: seed&4 != 0, MaxRows: 9, Misses: true}}
		d := drive(t, seed, func() flow.Operator { return NewLookup(s) })
		input := streamtest.Relation{Retractions: 0.3, NewRow: func() flowtest.Row { return row(d.rng.Int64N(8)-1, d.rng.Int64N(8), 0) }}
		for range 10 {
			source.asked = nil
			d.send(left, input.Change(d.rng, 1+d.rng.IntN(30))...)
			require.Len(t, slices.Compact(slices.Sorted(slices.Values(source.asked))), len(source.asked), "each key is asked for once")
		}
		d.RequireFolded(reference(s.Join, input.Rows, source.rows, nil))
	}
}

func TestLookupCacheLimits(t *testing.T) {
	for name, c := range map[string]struct {
		cache Cache
		asked []int64
	}{
		"no limit":     {Cache{Misses: true}, []int64{1, 2, 9}},
		"no misses":    {Cache{}, []int64{1, 2, 9, 9}},
		"rows":         {Cache{MaxRows: 1}, []int64{1, 2, 9, 1, 2, 9}},
		"after write":  {Cache{Misses: true, ExpireAfterWrite: 100}, []int64{1, 2, 9, 1, 2, 9}},
		"after access": {Cache{Misses: true, ExpireAfterAccess: 100}, []int64{1, 2, 9, 2, 9}},
	} {
		source := &directory{rows: []flowtest.Row{row(1, 0, 0), row(2, 0, 0)}}
		c.cache.Enabled = true
		d := drive(t, 0, func() flow.Operator { return NewLookup(Lookup{newJoin(t, spec.Inner, true, false), source, c.cache}) })
		all := []flowtest.Row{row(1, 0, 0), row(2, 0, 0), row(9, 0, 0)}
		for step, rows := range [][]flowtest.Row{all, all[:1], all} {
			d.SetNow(int64(step) * 60)
			d.insert(left, rows...)
		}
		require.Equal(t, c.asked, source.asked, name)
		require.Len(t, d.Rows, 5)
	}
}
