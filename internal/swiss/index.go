// Package swiss is a hash table on managed pages that is probed a batch at a time.
//
// An [Index] maps hashes to ids and knows nothing of keys. A [Table] adds the
// keys, which a [Packer] turns into words, and state for each.
package swiss

import (
	"math/bits"
	"unsafe"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
)

//go:generate go run -C ../simd/gen ./swiss -out ../../swiss/kernels_amd64.s -stubs ../../swiss/kernels_amd64.go -pkg swiss

const (
	bucketSlots = 12
	allSlots    = 1<<bucketSlots - 1
	// bucketLoad is the most ids per bucket on average; then one in 25 is away from home.
	bucketLoad = 9
	// cachedBuckets is the size up to which an index and its rows need no prefetching.
	cachedBuckets = 1 << 11
	// lookahead is how many rows early a line is prefetched: enough to cover a miss in both the cache and the TLB.
	lookahead = 128
	// insertStride is how many buckets are prefetched before as many insertions.
	insertStride = 128

	overflowFill = -bucketSlots - 1
)

// Overflowed is the candidate of a hash whose home bucket lacks its tag but has
// passed ids on to the next. Any other negative candidate means that the hash is absent.
const Overflowed = overflowFill - 1

// Bucket is one cache line of ids, filled in order. All zeros is an empty one.
// A search that matches no tag reads fill as it would an id, which spares it a branch.
type Bucket struct {
	ids  [bucketSlots]int32 // each plus one
	tags [bucketSlots]uint8 // bits 32 to 39 of the hashes
	fill int32              // minus the number of ids, or overflowFill
}

// Slots is a set of a bucket's slots. Walk it with: for s := b.Match(hash); s != 0; s &= s - 1.
type Slots uint32

// Match returns the slots in use that have the tag of hash.
func (b *Bucket) Match(hash uint64) Slots {
	tags, tag := (*[2]uint64)(unsafe.Pointer(&b.tags)), hash>>32&0xff*0x0101010101010101
	return Slots(zeroBytes(tags[0]^tag)|zeroBytes(tags[1]^tag)<<8) & (allSlots &^ (allSlots << uint8(-b.fill&15)))
}

// zeroBytes returns a bit for each byte of x that is zero.
func zeroBytes(x uint64) uint64 {
	const low7 = 0x7f7f7f7f7f7f7f7f
	return ^((x&low7 + low7) | x | low7) * 0x0002040810204081 >> 56
}

// ID returns the id in the first of the slots.
func (b *Bucket) ID(s Slots) int32 { return b.ids[bits.TrailingZeros32(uint32(s))] - 1 }

// SetID replaces the id in the first of the slots.
func (b *Bucket) SetID(s Slots, id int32) { b.ids[bits.TrailingZeros32(uint32(s))] = id + 1 }

// Overflowed reports that a search must go on in the next bucket.
func (b *Bucket) Overflowed() bool { return b.fill == overflowFill }

// Add puts an id in the bucket. If it is full, Add marks it as overflowed and
// returns false, and the id belongs in the next.
func (b *Bucket) Add(hash uint64, id int32) bool {
	slot := uint32(-b.fill)
	if slot >= bucketSlots {
		b.fill = overflowFill
		return false
	}
	b.ids[slot], b.tags[slot] = id+1, uint8(hash>>32)
	b.fill--
	return true
}

// Index maps hashes to ids. An id is in the home bucket of its hash or, past
// buckets that overflowed, in a later one. Ids of equal hashes lengthen each
// other's walks, so callers chain duplicates themselves.
//
// Any number of goroutines may search an index that none changes. To build one
// in parallel, each takes a [Index.Range], and handles the hashes whose home is
// in it. A walk that reaches the end of the range stops there and sets its hash
// aside; when all have finished, one goroutine handles those few from their homes again.
//
// The zero Index needs Init.
type Index struct {
	buckets []Bucket
	mask    uint64
}

// Init empties the index and sizes it for n ids, in the page it has if that is
// large enough. If elastic memory is refused it changes nothing and returns
// false or, when force is set, takes working memory.
func (x *Index) Init(account *memory.Account, n int, force bool) bool {
	count := 1 << bits.Len(uint(max(n-1, 0)/bucketLoad))
	buckets := x.buckets[:0]
	if !pages.Grow(account, &buckets, count, force) {
		return false
	}
	clear(buckets)
	x.buckets, x.mask = buckets, uint64(count-1)
	return true
}

// Free returns the index's page to the account that Init was given.
func (x *Index) Free(account *memory.Account) { pages.Free(account, &x.buckets) }

// Cap returns how many ids the index may hold.
func (x *Index) Cap() int { return len(x.buckets) * bucketLoad }

// Home returns the number of the first bucket to search for a hash.
func (x *Index) Home(hash uint64) int { return int(hash & x.mask) }

// Next returns the number of the bucket after i, which is 0 after the last.
func (x *Index) Next(i int) int { return (i + 1) & int(x.mask) }

// Bucket returns bucket i.
func (x *Index) Bucket(i int) *Bucket { return &x.buckets[i] }

// Range returns the buckets [from, to) that are one of parts equal shares.
func (x *Index) Range(part, parts int) (from, to int) {
	return len(x.buckets) * part / parts, len(x.buckets) * (part + 1) / parts
}

// Insert adds an id, without looking for an equal one.
func (x *Index) Insert(hash uint64, id int32) {
	for i := hash; !x.buckets[i&x.mask].Add(hash, id); i++ {
	}
}

// InsertAll is Insert for each hash, with ids that count up from first.
func (x *Index) InsertAll(hashes []uint64, first int32) {
	for len(hashes) > 0 {
		n := min(len(hashes), insertStride)
		x.Prefetch(hashes[n:min(len(hashes), 2*n)])
		for i, hash := range hashes[:n] {
			if id := first + int32(i); !x.buckets[hash&x.mask].Add(hash, id) {
				x.Insert(hash, id)
			}
		}
		hashes, first = hashes[n:], first+int32(n)
	}
}

// Cached reports that the index is small enough to stay in the processor's cache.
func (x *Index) Cached() bool { return len(x.buckets) <= cachedBuckets }

// Prefetch asks for the home buckets of the hashes, unless the index is Cached.
func (x *Index) Prefetch(hashes []uint64) {
	if !x.Cached() {
		simd.PrefetchBuckets(unsafe.Pointer(&x.buckets[0]), hashes, x.mask)
	}
}

// Candidates sets ids[i] to the first id in the home bucket of hashes[i] that
// has its tag, or to a negative number: see [Overflowed]. Unless the index is
// Cached it prefetches the buckets and, if rows is not nil, both ends of the
// stride bytes at rows + id*stride for each id found.
func (x *Index) Candidates(ids []int32, hashes []uint64, rows unsafe.Pointer, stride int) {
	ids = ids[:len(hashes)]
	if rows == nil {
		rows, stride = unsafe.Pointer(&x.buckets[0]), 0
	}
	if n := len(ids) - lookahead; n > 0 && !x.Cached() && simd.AVX2() {
		x.Prefetch(hashes[:lookahead])
		candidatesAheadAVX2(ids[:n], hashes, &x.buckets[0].ids[0], x.mask, (*byte)(rows), stride)
		ids, hashes = ids[n:], hashes[n:]
	} else {
		x.Prefetch(hashes)
	}
	if simd.AVX2() {
		candidatesAVX2(ids, hashes, &x.buckets[0].ids[0], x.mask)
	} else {
		x.candidates(ids, hashes)
	}
	if !x.Cached() && stride > 0 {
		simd.PrefetchRows(rows, stride, ids)
	}
}

func (x *Index) candidates(ids []int32, hashes []uint64) {
	const fillWord = 15
	buckets, mask := x.buckets, x.mask
	ids = ids[:len(hashes)]
	for i, hash := range hashes {
		b := &buckets[hash&mask]
		tags, tag := (*[2]uint64)(unsafe.Pointer(&b.tags)), hash>>32&0xff*0x0101010101010101
		slots := (zeroBytes(tags[0]^tag) | zeroBytes(tags[1]^tag)<<8) & allSlots
		ids[i] = (*[16]int32)(unsafe.Pointer(b))[bits.TrailingZeros64(slots|1<<fillWord)&15] - 1
	}
}
