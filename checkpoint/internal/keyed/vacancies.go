package keyed

import (
	"encoding/binary"
	"math/bits"

	"github.com/millrace/millrace/internal/pages"
)

// Places from minVacancy to below maxVacancy bytes are used again. They come in four classes of size for each power of two.
const (
	minVacancyBits, maxVacancyBits = 6, 16
	minVacancy, maxVacancy         = 1 << minVacancyBits, 1 << maxVacancyBits
	vacancyClasses                 = 4 * (maxVacancyBits - minVacancyBits)
	// minVacantHeap is the size below which a heap is not worth the lists.
	minVacantHeap = 64 << 10
)

// vacancies are the places in a heap that entries have left. Without them, entries that grow would leave twice their size in garbage.
type vacancies struct {
	// first has one more than a place of each class, or 0. Each place starts with the same for the next.
	first [vacancyClasses]uint64
	// recent were left while ids held, so their bytes may still be lent.
	recent []blob
}

// classOf returns the largest class that fits in n bytes, and its size.
func classOf(n int) (class, size int) {
	shift := bits.Len(uint(n)) - 3
	return 4*(shift+2-minVacancyBits) + n>>shift&3, n >> shift << shift
}

// classFor returns the smallest class that holds n bytes, if there is one, and its size.
func classFor(n int) (class, size int, ok bool) {
	if n < minVacancy || n >= maxVacancy {
		return 0, n, false
	}
	class, size = classOf(n + 1<<(bits.Len(uint(n))-3) - 1)
	return class, size, class < vacancyClasses
}

// vacate notes that an entry has left its place.
func (c *cache) vacate(b blob) {
	if c.blobRoom -= int(b.room); b.room < minVacancy || b.room >= maxVacancy || c.heap.Size < minVacantHeap {
		return
	}
	if c.vacant == nil {
		c.vacant = new(vacancies)
	}
	if len(c.vacant.recent) < batchRecords*4 {
		c.vacant.recent = append(c.vacant.recent, b)
	}
}

// settle makes the recent places available. The vacancies may be nil.
func (v *vacancies) settle(heap *pages.Heap) {
	if v == nil {
		return
	}
	for _, b := range v.recent {
		class, _ := classOf(int(b.room))
		binary.LittleEndian.PutUint64(heap.From(b.place), v.first[class])
		v.first[class] = b.place + 1
	}
	v.recent = v.recent[:0]
}

// occupy returns a place for at least size bytes. An entry that has outgrown one gets room to grow again.
func (c *cache) occupy(size int, growing bool) blob {
	room := size
	if growing {
		room = min(size+size/3, max(size, maxBlob))
	}
	b := blob{size: uint32(size)}
	class, rounded, ok := classFor(room)
	if v := c.vacant; ok && v != nil && v.first[class] != 0 {
		b.place, room = v.first[class]-1, rounded
		v.first[class] = binary.LittleEndian.Uint64(c.heap.From(b.place))
	} else {
		if growing {
			room = rounded
		}
		_, b.place = c.heap.Alloc(room)
	}
	b.room = uint32(room)
	c.blobRoom += room
	return b
}
