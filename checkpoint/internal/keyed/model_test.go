package keyed

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

var modelSeeds = flag.Int("seeds", 6, "how many random histories to try")

var modelSpecs = []state.Spec{
	{Name: "numbers", Key: vector.Schema{{Name: "n", Type: vector.Int64.Type()}}, Partition: 1, Words: 2},
	{Name: "texts", Key: vector.Schema{{Name: "s", Type: vector.String.Type(), Nullable: true}, {Name: "n", Type: vector.Int32.Type()}}, Partition: 1, Words: 1},
	{Name: "lists", Key: vector.Schema{{Name: "l", Type: vector.ListOf(vector.Int64.Type())}}, Partition: 1},
	{Name: "single", Words: 1},
}

// modelKeys returns the keys that numbers stand for in a table.
func modelKeys(table int, numbers []int) (columns []*vector.Vector) {
	for _, field := range modelSpecs[table].Key {
		b := vector.NewBuilder(nil, field.Type)
		for _, n := range numbers {
			switch kind := field.Type.Kind; {
			case kind == vector.Int64:
				vector.Append(b, int64(n-100))
			case kind == vector.Int32:
				vector.Append(b, int32(n))
			case kind == vector.List:
				vector.Append(b.Child(0), int64(n))
				b.EndRow()
			case n%50 == 0:
				b.AppendNull()
			default:
				b.AppendString(strings.Repeat("k", n/3%24) + fmt.Sprint(n/3))
			}
		}
		columns = append(columns, b.Vector())
	}
	return columns
}

func modelNumber(table int, columns []*vector.Vector, row int) int {
	switch table {
	case 0:
		return int(vector.Values[int64](columns[0])[row]) + 100
	case 1:
		return int(vector.Values[int32](columns[1])[row])
	case 2:
		return int(columns[0].Value(row).Items[0].Int.Lo)
	}
	return 0
}

type modelEntry struct {
	words [2]uint64
	bytes []byte
}

type modelSpace struct {
	table     int
	namespace int64
}

// model runs the subtasks of an operator beside Go maps.
type model struct {
	*testing.T
	random   *rand.Rand
	files    *testFiles
	budget   int64
	subtasks []*subject
	want     []map[modelSpace]map[int]modelEntry // by subtask
	spilled  bool
}

func (m *model) owner(table, number, parallelism int) int {
	hash := keys.NewHasher(nil).Hash(modelKeys(table, []int{number})[:modelSpecs[table].Partition], nil, 1)[0]
	return keys.Owner(keys.Group(hash), parallelism)
}

func (m *model) entries(subtask int, at modelSpace) map[int]modelEntry {
	if m.want[subtask][at] == nil {
		m.want[subtask][at] = map[int]modelEntry{}
	}
	return m.want[subtask][at]
}

func (m *model) start(kind state.Kind, parallelism int, handles []state.Handle) {
	config := state.Config{Kind: kind, Parallelism: parallelism, Restored: handles, Files: m.files, Continues: m.random.IntN(3) > 0}
	if !config.Continues {
		m.files = newFiles(m.T)
	}
	budget := m.budget
	if kind == state.Memory {
		budget = 1 << 30
	}
	old := m.want
	m.subtasks, m.want = nil, nil
	for config.Subtask = range parallelism {
		m.subtasks = append(m.subtasks, open(m.T, config, budget, modelSpecs...))
		m.want = append(m.want, map[modelSpace]map[int]modelEntry{})
	}
	for _, spaces := range old {
		for at, entries := range spaces {
			for number, entry := range entries {
				m.entries(m.owner(at.table, number, parallelism), at)[number] = entry
			}
		}
	}
}

func (m *model) check(table state.Table, at modelSpace, id int32, want modelEntry) {
	words, stride := table.Words()
	n := modelSpecs[at.table].Words
	if got := words[int(id)*stride:][:n]; !slices.Equal(got, want.words[:n]) || !bytes.Equal(table.Bytes(id), want.bytes) {
		m.Fatalf("%v: got %v %x, want %v", at, got, table.Bytes(id), want)
	}
}

// change does something at random to an entry, and returns whether it still exists.
func (m *model) change(table state.Table, at modelSpace, id int32, entry *modelEntry, deleting int) bool {
	data := bytes.Repeat([]byte{byte(m.random.Uint32())}, m.random.IntN(300))
	switch choice := m.random.IntN(10); {
	case choice < deleting:
		table.Delete(id)
		*entry = modelEntry{}
		return false
	case choice%3 == 0:
		table.SetBytes(id, data)
		entry.bytes = data
	case choice%3 == 1:
		table.AppendBytes(id, data)
		entry.bytes = slices.Concat(entry.bytes, data)
	default:
		words, stride := table.Words()
		for w := range modelSpecs[at.table].Words {
			entry.words[w] = m.random.Uint64()
			words[int(id)*stride+w] = entry.words[w]
		}
		table.Touch([]int32{-1, id})
	}
	return true
}

func (m *model) changeSome(table state.Table, at modelSpace, want map[int]modelEntry, numbers []int, ids []int32) {
	deleting := []int{0, 1, 9}[m.random.IntN(3)]
	for i, id := range ids {
		if id < 0 || m.random.IntN(5) == 0 {
			continue
		}
		entry := want[numbers[i]]
		if m.change(table, at, id, &entry, deleting) {
			want[numbers[i]] = entry
		} else {
			delete(want, numbers[i])
		}
	}
}

func (m *model) lookUp(subtask int, at modelSpace, upsert bool) {
	table, want := m.subtasks[subtask].tables[at.table], m.entries(subtask, at)
	all := make([]int, 1+m.random.IntN(600))
	for i := range all {
		if at.table != 3 {
			all[i] = m.random.IntN(4000 >> (2 * max(at.namespace, 0)))
		}
	}
	columns, sel, numbers := modelKeys(at.table, all), []int32{}, []int(nil)
	for row, hash := range keys.NewHasher(nil).Hash(columns[:modelSpecs[at.table].Partition], nil, len(all)) {
		if keys.Owner(keys.Group(hash), len(m.subtasks)) == subtask {
			sel, numbers = append(sel, int32(row)), append(numbers, all[row])
		}
	}
	if len(sel) == len(all) {
		sel = nil
	}
	call := table.Find
	if upsert {
		call = table.Upsert
	}
	ids, err := call(at.namespace, columns, sel, len(all))
	require.NoError(m, err)
	require.Len(m, ids, len(numbers))
	if m.random.IntN(3) == 0 && at.table < 2 { // the ids must outlast work in another table
		m.lookUp(subtask, modelSpace{at.table + 1, 0}, true)
	}
	for i, id := range ids {
		entry, exists := want[numbers[i]]
		if (id >= 0) != (exists || upsert) {
			m.Fatalf("%v: key %d has id %d", at, numbers[i], id)
		}
		if id >= 0 {
			m.check(table, at, id, entry)
			want[numbers[i]] = entry
		}
	}
	m.changeSome(table, at, want, numbers, ids)
}

var errEnough = errors.New("enough")

func (m *model) scan(subtask int, at modelSpace, changing bool) {
	table, want := m.subtasks[subtask].tables[at.table], m.entries(subtask, at)
	left, limit := maps.Clone(want), 1+m.random.IntN(400)
	if len(want) > 0 {
		require.Contains(m, table.Namespaces(), at.namespace)
	}
	err := table.Scan(at.namespace, limit, func(ids []int32) error {
		require.LessOrEqual(m, len(ids), limit)
		columns, numbers := table.Keys(ids), make([]int, len(ids))
		for i, id := range ids {
			numbers[i] = modelNumber(at.table, columns, i)
			entry, due := left[numbers[i]]
			if !due {
				m.Fatalf("%v: key %d is absent, or was visited before", at, numbers[i])
			}
			m.check(table, at, id, entry)
			delete(left, numbers[i])
		}
		if !changing {
			return nil
		}
		if m.changeSome(table, at, want, numbers, ids); m.random.IntN(6) == 0 {
			return errEnough
		}
		return nil
	})
	if !errors.Is(err, errEnough) {
		require.NoError(m, err)
		require.Empty(m, left)
	}
}

func (m *model) snapshot() (handles []state.Handle) {
	for i, s := range m.subtasks {
		m.spilled = m.spilled || s.Stats().DiskBytes > 0
		handles = append(handles, s.snapshot(m.files))
		counts := make([]int64, len(modelSpecs))
		for at, entries := range m.want[i] {
			counts[at.table] += int64(len(entries))
		}
		for table, summary := range handles[i].Tables {
			require.Equal(m, counts[table], summary.Entries, summary.Name)
		}
	}
	m.files.keepOnly(handles...)
	return handles
}

func (m *model) restart() {
	handles, parallelism := m.snapshot(), len(m.subtasks)
	for _, s := range m.subtasks {
		s.close()
	}
	if m.random.IntN(2) == 0 {
		parallelism = 1 + m.random.IntN(3)
	}
	m.start([]state.Kind{state.Auto, state.Auto, state.Pebble, state.Pebble, state.Memory}[m.random.IntN(5)], parallelism, handles)
}

func (m *model) step(snapshots int) {
	subtask, at := m.random.IntN(len(m.subtasks)), modelSpace{m.random.IntN(len(modelSpecs)), int64(m.random.IntN(6) - 1)}
	switch choice := m.random.IntN(100); {
	case choice < 1:
		m.restart()
	case choice < 1+snapshots:
		m.snapshot()
	case choice < 70:
		m.lookUp(subtask, at, m.random.IntN(3) > 0)
	case choice < 80:
		m.scan(subtask, at, true)
	case choice < 82:
		table := m.subtasks[subtask].tables[at.table]
		require.NoError(m, table.Drop(at.namespace))
		require.NotContains(m, table.Namespaces(), at.namespace)
		require.True(m, slices.IsSorted(table.Namespaces()))
		delete(m.want[subtask], at)
	default:
		require.NoError(m, m.subtasks[subtask].Settle())
	}
}

func TestRandomOperationsEqualAMap(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{T: t, random: rand.New(rand.NewPCG(uint64(seed), 1)), files: newFiles(t), budget: []int64{2 << 20, 3 << 20, 256 << 20}[seed%3]}
			m.start([]state.Kind{state.Auto, state.Pebble, state.Memory}[seed/4%3], 1, nil)
			for range 450 {
				m.step([]int{3, 30}[seed%2])
			}
			m.restart()
			for subtask, s := range m.subtasks {
				for i, table := range s.tables {
					for namespace := int64(-1); namespace < 5; namespace++ {
						m.scan(subtask, modelSpace{i, namespace}, false)
					}
					require.Subset(t, []int64{-1, 0, 1, 2, 3, 4}, table.Namespaces())
				}
			}
			require.True(t, m.spilled || seed > 0, "the smallest budget should reach the disk")
		})
	}
}
