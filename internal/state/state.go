// Package state holds the contract between stateful operators and the backends
// that keep, checkpoint and restore their keyed state.
package state

import "github.com/millrace/millrace/vector"

// Store is the keyed state of one subtask of one operator. Only the task's goroutine calls it.
type Store interface {
	// Table returns the table of that name, with what was restored into it. An operator asks for
	// all its tables while it opens: a checkpoint with others is refused, since they would be lost.
	Table(spec Spec) (Table, error)
}

// Spec describes a table. It is stored with it, and a restore refuses a difference that it cannot bridge.
type Spec struct {
	Name string
	// Key may be empty. Its first Partition columns are those by which rows reach the operator, and decide the key group.
	Key       vector.Schema
	Partition int
	// Words is the number of fixed words of an entry. Layout says what they mean, such as "v1 sum(int64) count".
	Words  int
	Layout string
	// Rows, if not empty, says that an entry's bytes are any number of such rows in the encoding of
	// package rowcodec. A restore then matches fields by name: they may be added, dropped and reordered.
	Rows vector.Schema
}

// Table maps a namespace and a key to an entry: fixed words, and bytes of any length.
// Both start empty. NULL is a key like any other. A namespace is a window, a slice of time, or just 0.
//
// Work goes a batch at a time. Find, Upsert and each step of Scan give ids, which hold until
// the table's next such call or Drop, or until the operator returns to the runtime. Only then
// may entries move, or leave memory for disk, so a batch's entries always fit.
type Table interface {
	// Find lends the id of each of the keys' rows in sel or, if sel is nil, of their n rows: -1 for an absent one.
	Find(namespace int64, keys []*vector.Vector, sel []int32, n int) ([]int32, error)
	// Upsert is Find, but adds the absent keys, and marks all the entries as changed.
	Upsert(namespace int64, keys []*vector.Vector, sel []int32, n int) ([]int32, error)
	// Scan visits all entries of a namespace, in no order, at most limit at a time. While it runs, visit
	// may change and delete those entries, push rows downstream and use other tables, but not Find or
	// Upsert in this one. An error from visit ends the scan, and is returned.
	Scan(namespace int64, limit int, visit func(ids []int32) error) error
	// Drop deletes a namespace, at a cost that does not depend on its size.
	Drop(namespace int64) error
	// Namespaces lends, ascending, those that have or have had entries since they were last dropped.
	Namespaces() []int64

	// Words lends the words for as long as ids hold: word w of an id is at id*stride + w.
	Words() (words []uint64, stride int)
	// Touch marks entries from Find or Scan as changed, which a change of their words needs. It skips -1.
	Touch(ids []int32)
	// Keys lends the keys of ids, of which there is at least one, as flat columns until its next call.
	Keys(ids []int32) []*vector.Vector
	// Bytes lends an entry's bytes until they are next set or appended to, and as long as its id holds.
	Bytes(id int32) []byte
	// SetBytes and AppendBytes copy data, and mark the entry as changed. Appending takes amortized constant time.
	SetBytes(id int32, data []byte)
	AppendBytes(id int32, data []byte)
	// Delete empties an entry and removes it. Its id still holds: Touch, SetBytes or AppendBytes bring it back.
	Delete(id int32)
}
