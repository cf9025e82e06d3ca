package memory

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"
)

// AnyNode is the NUMA node of an account whose pages may live anywhere.
const AnyNode = -1

// maxOverdraft is how far working memory may pass the limit before the next check between batches.
const maxOverdraft = 32 << 20

// Account is one owner's part of a budget. Closing it frees all its pages, so
// an owner need not free them one by one. It is safe for concurrent use.
//
// Pages hold no Go pointers, start with arbitrary contents, and must not be
// touched once freed. A nil *Account allocates from the Go heap with no limit.
type Account struct {
	budget *Budget
	name   string
	node   int
	root   *Account // nil unless it is a child

	// Guarded by budget.mu.
	pages   map[*byte]page // nil once closed
	working int64
	elastic int64
	peak    int64
	family  map[*Account]struct{} // its open children, and theirs
}

type page struct {
	bytes   []byte
	elastic bool
}

// NewAccount opens an account whose pages are bound to a NUMA node, or AnyNode.
// The name appears in errors.
func (b *Budget) NewAccount(name string, node int) *Account {
	a := &Account{budget: b, name: name, node: node, pages: map[*byte]page{}}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

// Child opens another account on the same budget and node. It must be closed separately.
func (a *Account) Child(name string) *Account {
	if a == nil {
		return nil
	}
	child, root := a.budget.NewAccount(name, a.node), cmp.Or(a.root, a)
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if child.root = root; root.family == nil {
		root.family = map[*Account]struct{}{}
	}
	root.family[child] = struct{}{}
	return child
}

// ClaimShare sets a fair share of elastic memory aside for the account until
// it closes. An operator that spills calls it when it opens.
func (a *Account) ClaimShare() {
	if a == nil {
		return
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.spillers, a) {
		b.spillers = append(b.spillers, a)
	}
}

// Pressed reports that the budget is overdrawn, because working memory grew
// after elastic memory was granted. Owners of elastic memory should spill.
func (a *Account) Pressed() bool { return a != nil && a.budget.pressed.Load() }

// Require fails if n more bytes of working memory cannot fit. Call it before
// an allocation whose size the input decides.
func (a *Account) Require(n int) error {
	if a == nil {
		return nil
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.budget.checkLocked(a, int64(n))
}

// Alloc returns n bytes of working memory. The capacity may be larger, and is the caller's to use.
// Far beyond the budget it panics with [ErrBudget], which a task makes the job's error.
func (a *Account) Alloc(n int) []byte { return a.Grow(nil, n) }

// TryAlloc is Alloc for elastic memory; false means spill.
func (a *Account) TryAlloc(n int) ([]byte, bool) { return a.TryGrow(nil, n) }

// Grow returns old, which is nil or starts a page of this account, with length
// n. If it must move, the first len(old) bytes move with it and old is freed.
// Large pages move without copying where the system allows.
func (a *Account) Grow(old []byte, n int) []byte {
	grown, _ := a.grow(old, n, false)
	return grown
}

// TryGrow is Grow for elastic memory. When refused it returns old and false.
func (a *Account) TryGrow(old []byte, n int) ([]byte, bool) { return a.grow(old, n, true) }

func (a *Account) grow(old []byte, n int, elastic bool) ([]byte, bool) {
	if n <= cap(old) {
		return old[:n], true
	}
	size := pageSize(n)
	if a == nil {
		grown := heapPage(size)
		copy(grown, old)
		return grown[:n], true
	}
	remap := canRemap && cap(old) >= hugePageSize
	from, cached, ok := a.admit(old, size, elastic, remap)
	if !ok {
		return old, false
	}

	// System calls and copying happen outside the lock.
	to := cached
	switch {
	case remap:
		to = remapPage(from.bytes, size)
	case to == nil:
		to = newPage(size, a.node)
	}
	a.budget.mu.Lock()
	a.pages[unsafe.SliceData(to)] = page{to, elastic}
	a.budget.mu.Unlock()
	if !remap {
		copy(to, old)
		a.Free(old)
	}
	return to[:n], true
}

// admit charges for a page of size bytes. It returns a cached page if there is
// one or, when remapping, the page that the new one replaces.
func (a *Account) admit(old []byte, size int, elastic, remap bool) (from page, cached []byte, ok bool) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.pages == nil {
		panic(fmt.Sprintf("memory: account %s is closed", a.name))
	}
	extra := pageCost(size)
	if remap {
		if from = a.pageLocked(old); from.elastic == elastic {
			extra -= pageCost(len(from.bytes))
		}
	}
	if elastic && !b.admitsLocked(a, extra) {
		return page{}, nil, false
	}
	if !elastic && b.working+extra > b.limit+maxOverdraft {
		panic(b.checkLocked(a, extra))
	}
	if remap {
		a.forgetLocked(from)
	} else {
		cached = b.arenas.take(a.node, size)
	}
	b.chargeLocked(a, pageCost(size), elastic)
	b.trimLocked()
	return from, cached, true
}

// Free returns the page that starts at bytes[0]; nil is ignored. Freeing a
// page twice, or another account's, panics.
func (a *Account) Free(bytes []byte) {
	if a == nil || cap(bytes) == 0 {
		return
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	p := a.pageLocked(bytes)
	a.forgetLocked(p)
	b.arenas.give(a.node, p.bytes)
	b.trimLocked()
}

func (a *Account) pageLocked(bytes []byte) page {
	p, ok := a.pages[unsafe.SliceData(bytes)]
	if !ok {
		panic(fmt.Sprintf("memory: account %s does not hold this page; it was freed twice or belongs to another", a.name))
	}
	return p
}

func (a *Account) forgetLocked(p page) {
	delete(a.pages, unsafe.SliceData(p.bytes))
	a.budget.chargeLocked(a, -pageCost(len(p.bytes)), p.elastic)
}

// Used returns the bytes that the account holds.
func (a *Account) Used() int64 {
	if a == nil {
		return 0
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.working + a.elastic
}

// UsedWithChildren is Used, plus what the children hold of an account that is not itself a child.
func (a *Account) UsedWithChildren() int64 {
	if a == nil {
		return 0
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	used := a.working + a.elastic
	for child := range a.family {
		used += child.working + child.elastic
	}
	return used
}

// Peak returns the most that the account has held at once.
func (a *Account) Peak() int64 {
	if a == nil {
		return 0
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.peak
}

// Close frees the account's pages and reservations. Closing twice does nothing.
func (a *Account) Close() {
	if a == nil {
		return
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range a.pages {
		b.arenas.give(a.node, p.bytes)
	}
	a.pages = nil
	b.chargeLocked(a, -a.working, false)
	b.chargeLocked(a, -a.elastic, true)
	delete(b.accounts, a)
	if a.root != nil {
		delete(a.root.family, a)
	}
	b.spillers = slices.DeleteFunc(b.spillers, func(s *Account) bool { return s == a })
	b.trimLocked()
}

// Reservation charges an account for memory on the Go heap: twice its size,
// for the collector's headroom. It belongs to one goroutine.
type Reservation struct {
	account *Account
	cost    int64
	elastic bool
}

// Reserve returns an empty reservation, which ends when the account closes.
func (a *Account) Reserve() *Reservation { return &Reservation{account: a} }

// Resize sets the reservation to n bytes of working memory.
func (r *Reservation) Resize(n int64) { r.resize(n, false) }

// TryResize sets the reservation to n bytes of elastic memory. Shrinking always succeeds.
func (r *Reservation) TryResize(n int64) bool { return r.resize(n, true) }

func (r *Reservation) resize(n int64, elastic bool) bool {
	a, cost := r.account, heapCost*n
	if a == nil || cost == r.cost && elastic == r.elastic {
		return true
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.pages == nil {
		return true
	}
	if elastic && cost > r.cost && !b.admitsLocked(a, cost-r.cost) {
		return false
	}
	b.chargeLocked(a, -r.cost, r.elastic)
	b.chargeLocked(a, cost, elastic)
	r.cost, r.elastic = cost, elastic
	b.trimLocked()
	return true
}
