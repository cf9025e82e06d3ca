package postgrescdc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/millrace/millrace/connectors/internal/database"
)

const positionVersion = 1

// lsn is a place in PostgreSQL's log.
type lsn uint64

func parseLSN(text string) (lsn, error) {
	var high, low uint32
	if _, err := fmt.Sscanf(text, "%X/%X", &high, &low); err != nil {
		return 0, fmt.Errorf("the server gave %q for a place in its log: %w", text, err)
	}
	return lsn(high)<<32 | lsn(low), nil
}

func (l lsn) String() string { return fmt.Sprintf("%X/%X", uint32(l>>32), uint32(l)) }

// position is how far the table has been read.
//
// A snapshot does not outlive its connection. So rows are read in the order of their keys, and a
// reader that resumes takes a new snapshot for the keys that are left. The log is then read from the
// first snapshot on, and a change counts only if it came after the snapshot that has its key.
type position struct {
	Version int    `json:"version"`
	Table   string `json:"table"` // its OID
	// LSN is where the log goes on: every transaction that committed before it has been read. It is 0 at first.
	LSN lsn `json:"lsn"`
	// Changes counts those that have been read of the next transaction, which commits at Commit.
	Commit  lsn   `json:"commit,omitempty"`
	Changes int64 `json:"changes,omitempty"`

	Scanning bool     `json:"scanning,omitempty"`
	Key      []string `json:"key"`
	// Parts are the snapshots, until the log has passed them all.
	Parts []part `json:"parts,omitempty"`
}

// part is the rows that one snapshot gave.
type part struct {
	LSN lsn `json:"lsn"`
	// Last is its greatest key so far. The part that ends the scan has none.
	Last [][]byte `json:"last,omitempty"`
}

func parsePosition(stored []byte) (at position, err error) {
	if err = json.Unmarshal(stored, &at); at.Version > positionVersion {
		return at, fmt.Errorf("the checkpoint's position has format %d, and this release reads up to %d; upgrade Millrace", at.Version, positionVersion)
	}
	if err != nil {
		return at, fmt.Errorf("the checkpoint's position is damaged: %w", err)
	}
	return at, nil
}

// advance notes that the log has been read up to a place between transactions.
func (p *position) advance(to lsn) {
	p.LSN = max(p.LSN, to)
	if p.LSN > p.Commit {
		p.Commit, p.Changes = 0, 0
	}
	if len(p.Parts) > 0 && p.LSN >= p.Parts[len(p.Parts)-1].LSN {
		p.Parts = nil
	}
}

// isNew reports whether a change to the row with a key is missing from the snapshots.
func (p *position) isNew(k key, cells [][]byte, commit lsn) bool {
	for _, part := range p.Parts {
		if part.Last == nil || k.compare(cells, part.Last) <= 0 {
			return commit >= part.LSN
		}
	}
	return true
}

// key orders rows in a way that the server and this package agree on, whatever the collation.
// In a table with no primary key it is all the declared columns, and rows may tie.
type key struct {
	columns []*database.Column
	primary bool
}

func (k key) names() (names []string) {
	for _, c := range k.columns {
		names = append(names, c.Name)
	}
	return names
}

func (k key) isNumber(i int) bool { return k.primary && database.IsInteger(k.columns[i].Type) }

// sql returns what the server sorts by for a column of the table t, and the same for a bound value.
func (k key) sql(i int, value string) (sorted, bound string) {
	switch name := "t." + database.Quote(k.columns[i].Name); {
	case k.isNumber(i):
		return name, value + "::bigint"
	case k.primary && k.columns[i].Base == "uuid": // its text sorts as it does
		return name, value + "::uuid"
	default: // NULL is empty
		return "convert_to(format('%s', " + name + "), 'UTF8')", "convert_to(" + value + "::text, 'UTF8')"
	}
}

func (k key) compare(a, b [][]byte) int {
	for i := range k.columns {
		order := bytes.Compare(a[i], b[i])
		if order != 0 && k.isNumber(i) {
			order = cmp.Compare(database.Number(string(a[i])), database.Number(string(b[i])))
		}
		if order != 0 {
			return order
		}
	}
	return 0
}
