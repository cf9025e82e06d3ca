package jsonio

import (
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

// convertNested converts a struct's fields, which the first pass located, or
// locates and converts the elements of a list or map, which it only checked.
func (d *Decoder) convertNested(c *column, n int) {
	want, element := object, c.element
	if c.Type.Kind == vector.List {
		want = array
	}
	for row, kind := range c.kinds[:n] {
		if kind <= null {
			d.setNull(c, row)
		} else if kind != want {
			d.rejectValue(c, row, errOtherKind)
		}
	}
	if element == nil {
		d.convertFields(c, n)
		return
	}
	c.out.Data = textio.Resize(d.account, c.out.Data, 4*(n+1))
	offsets, count := vector.Values[int32](&c.out), 0
	offsets[0] = 0
	for row, kind := range c.kinds[:n] {
		if start := int(c.spans[row].start); kind == want && d.fatal == nil {
			if want == array {
				count = d.locateElements(element, count, start)
			} else {
				count = d.locateEntries(c, count, start)
			}
		}
		offsets[row+1] = int32(count)
	}
	d.convert(element, count)
	element.forget(0, count)
}

func (d *Decoder) makeRoom(c *column, row, at int) bool {
	return row < len(c.kinds) || d.reserve(c, max(row+row/2, 16), at)
}

// locateElements adds the elements of the array at start to count rows, and returns the new count.
func (d *Decoder) locateElements(element *column, count, start int) int {
	d.elements(start, func(p int) int {
		if !d.makeRoom(element, count, start) {
			return broken
		}
		if p = d.locate(element, count, p, 0); !element.Nullable && element.kinds[count] == null {
			d.report(element.spans[count], element.path, errNotNull, true)
		}
		count++
		return p
	})
	return count
}

// locateEntries is locateElements for a map. A repeated key's last value replaces the earlier one.
func (d *Decoder) locateEntries(c *column, count, start int) int {
	entries, first := c.element, count
	keys, values := entries.fields[0], entries.fields[1]
	c.keys.reset()
	d.members(start, func(key span, kind token, p int) int {
		text := d.text[key.start:key.end]
		if !d.isVerbatim(key, kind) {
			text = d.appendText(nil, key, kind)
		}
		row := first + c.keys.add(unsafe.String(unsafe.SliceData(text), len(text)))
		if row == count {
			if !d.makeRoom(entries, row, start) {
				return broken
			}
			entries.spans[row], entries.kinds[row] = key, object
			keys.spans[row], keys.kinds[row] = key, kind
			count++
		}
		return d.locate(values, row, p, 0)
	})
	return count
}

// keyIndex numbers the distinct keys of one object.
type keyIndex struct {
	few  []string
	rest map[string]int
}

const fewKeys = 32

func (k *keyIndex) reset() { k.few, k.rest = k.few[:0], nil }

func (k *keyIndex) add(key string) int {
	if i := slices.Index(k.few, key); i >= 0 {
		return i
	}
	if len(k.few) < fewKeys {
		k.few = append(k.few, key)
		return len(k.few) - 1
	}
	if k.rest == nil {
		k.rest = map[string]int{}
	}
	i, ok := k.rest[key]
	if !ok {
		i = fewKeys + len(k.rest)
		k.rest[key] = i
	}
	return i
}
