package keyed

import (
	"math/bits"
	"slices"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/simd"
)

// keysPerWord is the load up to which a layer errs for about one key in a hundred.
const keysPerWord = 5

// filter is a Bloom filter of the hashes of a namespace's keys on disk. It grows
// by layers. Without any it knows nothing, and Pebble's slower filters decide.
type filter struct {
	layers [][]uint64
	words  int
	room   int // keys that the last layer can still take
}

// probe returns the word of a hash in a layer, and its bits there.
func probe(layer []uint64, hash uint64) (*uint64, uint64) {
	hash = simd.Mix(hash, simd.Seed) // a subtask's hashes share their top bits
	word, _ := bits.Mul64(hash, uint64(len(layer)))
	return &layer[word], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f *filter) mayHave(hash uint64) bool {
	return len(f.layers) == 0 || slices.ContainsFunc(f.layers, func(layer []uint64) bool {
		word, mask := probe(layer, hash)
		return *word&mask == mask
	})
}

func (f *filter) reliable() bool { return len(f.layers) > 0 && f.room >= 0 }

func (f *filter) add(hash uint64) {
	if !f.mayHave(hash) {
		word, mask := probe(f.layers[len(f.layers)-1], hash)
		*word |= mask
		f.room--
	}
}

// growFilter adds a layer if n more keys need one. Past the filters' part of the
// memory, the last layer takes them, and errs more often.
func (b *Backend) growFilter(f *filter, n int) {
	// A layer comes when memory is short, so it is never large.
	need, allowed := n/keysPerWord+1, int(b.config.Share/4/8)
	words := min(max(need, min(3*f.words, allowed/4)), allowed-b.disk.filterWords)
	if n <= f.room || words < need {
		return
	}
	var layer []uint64
	pages.Resize(b.account, &layer, words)
	layer = layer[:cap(layer)]
	clear(layer)
	f.layers, f.words, f.room = append(f.layers, layer), f.words+len(layer), keysPerWord*len(layer)
	b.disk.filterWords += len(layer)
}

func (b *Backend) freeFilter(f *filter) {
	for _, layer := range f.layers {
		pages.Free(b.account, &layer)
	}
	b.disk.filterWords -= f.words
	*f = filter{}
}
