// Package memory manages the memory of jobs: one [Budget], an [Account] for
// each owner, pages outside the Go heap, and spill files.
//
// Memory comes in two classes. Working memory (batches, buffers) is never
// refused; the job fails between batches if it alone exceeds the budget.
// Elastic memory (hash tables, sort runs) can be refused, and a refusal means
// spill, never wait.
//
// Most programs need only [ParseSize]. Sources, sinks and formats allocate from
// the Account that the engine hands them.
package memory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrBudget is wrapped by every error that a larger budget would cure.
var ErrBudget = errors.New("memory budget too small")

// Budget is a limit shared by any number of accounts. It is safe for concurrent use.
type Budget struct {
	limit    int64
	exceeded atomic.Bool // working memory alone is over the limit
	pressed  atomic.Bool // all memory together is over the limit

	mu       sync.Mutex
	working  int64
	elastic  int64
	peak     int64
	accounts map[*Account]struct{}
	spillers []*Account
	arenas   arenas
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget {
	return &Budget{limit: limit, accounts: map[*Account]struct{}{}}
}

// Limit returns the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Used returns the bytes that accounts hold.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.working + b.elastic
}

// Peak returns the most that accounts have held at once.
func (b *Budget) Peak() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.peak
}

// Check fails if working memory, which cannot spill, exceeds the limit.
func (b *Budget) Check() error {
	if !b.exceeded.Load() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.checkLocked(nil, 0)
}

// checkLocked fails if working memory would exceed the limit with extra more bytes for asker.
func (b *Budget) checkLocked(asker *Account, extra int64) error {
	if b.working+extra <= b.limit {
		return nil
	}
	largest := asker
	if largest == nil {
		for a := range b.accounts {
			if largest == nil || a.working > largest.working {
				largest = a
			}
		}
	}
	return fmt.Errorf("%w: it is %s, and the job needs at least %s, of which %s holds %s; raise the budget, or lower the parallelism or the batch size",
		ErrBudget, FormatSize(b.limit), FormatSize(b.working+extra), largest.name, FormatSize(largest.working+extra))
}

// Leaks names the accounts that are still open, or returns nil if there is none.
func (b *Budget) Leaks() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var open []string
	for a := range b.accounts {
		open = append(open, fmt.Sprintf("%s (%d pages, %s)", a.name, len(a.pages), FormatSize(a.working+a.elastic)))
	}
	if open == nil {
		return nil
	}
	slices.Sort(open)
	return fmt.Errorf("memory: accounts left open: %s", strings.Join(open, ", "))
}

// admitsLocked decides an elastic request. The pool is what working memory,
// with room to grow, leaves over. Half of it is set aside in equal shares for
// the accounts that spill, so that an early one cannot starve a later one; the
// rest goes to whoever asks first.
func (b *Budget) admitsLocked(asker *Account, n int64) bool {
	pool := b.limit - max(b.limit/8, b.working+b.limit/16)
	claimed := b.elastic + n
	if len(b.spillers) > 0 {
		share := pool / int64(2*len(b.spillers))
		if asker.elastic+n > share {
			for _, a := range b.spillers {
				if a != asker {
					claimed += max(share-a.elastic, 0)
				}
			}
		}
	}
	return claimed <= pool
}

// chargeLocked adds n bytes, which may be negative, to one class of an account.
func (b *Budget) chargeLocked(a *Account, n int64, elastic bool) {
	if elastic {
		a.elastic += n
		b.elastic += n
	} else {
		a.working += n
		b.working += n
	}
	used := b.working + b.elastic
	a.peak = max(a.peak, a.working+a.elastic)
	b.peak = max(b.peak, used)
	b.exceeded.Store(b.working > b.limit)
	b.pressed.Store(used > b.limit)
}

// trimLocked keeps cached pages, which are resident too, within the limit.
func (b *Budget) trimLocked() {
	if len(b.accounts) == 0 {
		b.arenas.trim(0)
		return
	}
	b.arenas.trim(min(b.limit-b.working-b.elastic, maxCachedBytes))
}
