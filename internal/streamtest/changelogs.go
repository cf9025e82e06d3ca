package streamtest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// Backends lists the kinds of backend.
var Backends = []state.Kind{state.Memory, state.Pebble, state.Auto}

// Longs returns a schema of nullable Int64 columns.
func Longs(names ...string) (schema vector.Schema) {
	for _, name := range names {
		schema = append(schema, vector.Field{Name: name, Type: vector.Int64.Type(), Nullable: true})
	}
	return schema
}

// Change returns a row of Int64 values.
func Change(kind vector.RowKind, values ...int64) Row {
	row := Row{Kind: kind}
	for _, value := range values {
		row.Values = append(row.Values, vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(value)})
	}
	return row
}

// Disguised returns the rows as one batch with their kinds and times, disguised as by flowtest.Batches.
func Disguised(rng *rand.Rand, schema vector.Schema, rows ...Row) *vector.Batch {
	values := make([]flowtest.Row, len(rows))
	for i, row := range rows {
		values[i] = row.Values
	}
	batch := flowtest.Batch(schema, values)
	if batches := flowtest.Batches(rng, schema, values, 1<<30); len(batches) == 1 {
		batch = batches[0]
	}
	batch.Kinds, batch.Times = make([]vector.RowKind, batch.Len), make([]int64, batch.Len)
	for i, at := range batch.Selected() {
		batch.Kinds[at], batch.Times[at] = rows[i].Kind, rows[i].Time
	}
	if !slices.ContainsFunc(rows, func(row Row) bool { return row.Kind != vector.Insert }) && rng.IntN(4) > 0 {
		batch.Kinds = nil
	}
	return batch
}

// Relation is a table that changes at random.
type Relation struct {
	Rows []flowtest.Row
	// Retractions is the chance that a change takes a row back.
	Retractions float64
	NewRow      func() flowtest.Row
}

// Change makes n changes and returns them.
func (r *Relation) Change(rng *rand.Rand, n int) []Row {
	changes := make([]Row, n)
	for i := range changes {
		update := r.Retractions > 0 && rng.IntN(2) == 0
		if len(r.Rows) > 0 && rng.Float64() < r.Retractions {
			at := rng.IntN(len(r.Rows))
			if changes[i] = (Row{Values: r.Rows[at], Kind: vector.Delete}); update {
				changes[i].Kind = vector.UpdateBefore
			}
			r.Rows = slices.Delete(r.Rows, at, at+1)
			continue
		}
		if changes[i].Values = r.NewRow(); update {
			changes[i].Kind = vector.UpdateAfter
		}
		r.Rows = append(r.Rows, changes[i].Values)
	}
	return changes
}

// Folded returns the sorted texts of what a retract changelog leaves. It fails the test if an absent row is retracted.
func Folded(t testing.TB, changes []Row) []string {
	t.Helper()
	counts := map[string]int{}
	for i, change := range changes {
		text := flowtest.Texts([]flowtest.Row{change.Values})[0]
		if change.Kind == vector.Insert || change.Kind == vector.UpdateAfter {
			counts[text]++
		} else if counts[text]--; counts[text] < 0 {
			t.Fatalf("change %d retracts the absent row %s", i, text)
		}
	}
	texts := []string{}
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		texts = append(texts, slices.Repeat([]string{text}, counts[text])...)
	}
	return texts
}

// RequireFolded checks that the changes emitted so far leave just these rows.
func (h *Harness) RequireFolded(want []flowtest.Row) {
	h.t.Helper()
	require.Equal(h.t, append([]string{}, flowtest.SortedTexts(want)...), Folded(h.t, h.Rows))
}

// RequireChanges checks the kinds and values emitted since the last call.
func (h *Harness) RequireChanges(want ...Row) {
	h.t.Helper()
	texts := func(rows []Row) (texts []string) {
		for _, row := range rows {
			texts = append(texts, [...]string{"+I ", "-U ", "+U ", "-D "}[row.Kind]+flowtest.Texts([]flowtest.Row{row.Values})[0])
		}
		return texts
	}
	require.Equal(h.t, texts(want), texts(h.Rows))
	h.Rows = nil
}
