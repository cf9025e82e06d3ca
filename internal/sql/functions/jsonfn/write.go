package jsonfn

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/text"
	"github.com/millrace/millrace/vector"
)

const upperDigits, lowerDigits = "0123456789ABCDEF", "0123456789abcdef"

func appendEscape(dst []byte, unit rune, digits string) []byte {
	if i := strings.IndexRune(escaped, unit); i >= 0 {
		return append(dst, '\\', escapeLetters[i])
	}
	return append(dst, '\\', 'u', digits[unit>>12], digits[unit>>8&15], digits[unit>>4&15], digits[unit&15])
}

func appendString(dst, s []byte) []byte {
	dst = append(dst, '"')
	for {
		n := plainLength(s)
		if dst = append(dst, s[:n]...); n == len(s) {
			return append(dst, '"')
		}
		dst, s = appendEscape(dst, rune(s[n]), upperDigits), s[n+1:]
	}
}

// appendASCIIString is appendString that also escapes slashes and all that is not ASCII.
func appendASCIIString(dst, s []byte) []byte {
	dst = append(dst, '"')
	for r := range text.Runes(s) {
		switch {
		case ' ' <= r && r < utf8.RuneSelf && r != '"' && r != '\\' && r != '/':
			dst = append(dst, byte(r))
		case utf16.RuneLen(r) == 2:
			high, low := utf16.EncodeRune(r)
			dst = appendEscape(appendEscape(dst, high, lowerDigits), low, lowerDigits)
		default:
			dst = appendEscape(dst, r, lowerDigits)
		}
	}
	return append(dst, '"')
}

// appendNumber appends a JSON number as Java's BigDecimal writes it: 1.50, 1E+2, 1E-8.
func appendNumber(dst, s []byte) []byte {
	start := wordLength(s, "-")
	point := digitsEnd(s, start)
	end := point
	var buffer [48]byte
	digits := append(buffer[:0], s[start:point]...)
	if point < len(s) && s[point] == '.' {
		end = digitsEnd(s, point+1)
		digits = append(digits, s[point+1:end]...)
	}
	scale := len(digits) - (point - start)
	if end < len(s) {
		exponent, err := convert.ParseInt[int32](s[end+1:])
		if err != nil {
			return append(dst, s...)
		}
		scale -= int(exponent)
	}
	for len(digits) > 1 && digits[0] == '0' {
		digits = digits[1:]
	}
	if start > 0 && digits[0] != '0' {
		dst = append(dst, '-')
	}
	switch whole := len(digits) - scale; {
	case scale == 0:
		return append(dst, digits...)
	case scale > 0 && whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	case scale > 0 && whole > -6:
		return append(append(dst, "0.00000"[:2-whole]...), digits...)
	default:
		if dst = append(dst, digits[0]); len(digits) > 1 {
			dst = append(append(dst, '.'), digits[1:]...)
		}
		if dst = append(dst, 'E'); whole > 1 {
			dst = append(dst, '+')
		}
		return strconv.AppendInt(dst, int64(whole-1), 10)
	}
}

// closing ends a container in which each child was followed by a comma.
func closing(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

// inKeyOrder sorts members by key, and keeps the last of those with equal keys.
func inKeyOrder(members []int32, key func(member int32) []byte) []int32 {
	slices.SortFunc(members, func(a, b int32) int { return cmp.Or(bytes.Compare(key(a), key(b)), int(b-a)) })
	return slices.CompactFunc(members, func(a, b int32) bool { return bytes.Equal(key(a), key(b)) })
}

// appendJSON appends a node with no white space.
func (d *document) appendJSON(dst []byte, at int32) []byte {
	switch n := &d.nodes[at]; n.kind {
	case str:
		return appendString(dst, n.value)
	case number:
		return appendNumber(dst, n.value)
	case array:
		dst = append(dst, '[')
		for child := n.first; child != none; child = d.nodes[child].next {
			dst = append(d.appendJSON(dst, child), ',')
		}
		return closing(dst, ']')
	case object:
		base := len(d.stack)
		dst = append(dst, '{')
		for _, child := range inKeyOrder(d.pushChildren(at), func(member int32) []byte { return d.nodes[member].key }) {
			dst = append(d.appendJSON(append(appendString(dst, d.nodes[child].key), ':'), child), ',')
		}
		d.stack = d.stack[:base]
		return closing(dst, '}')
	default:
		return append(dst, n.value...)
	}
}

// appendText is appendJSON, except that a string has no quotes or escapes.
func (d *document) appendText(dst []byte, at int32) []byte {
	if d.nodes[at].kind == str {
		return append(dst, d.nodes[at].value...)
	}
	return d.appendJSON(dst, at)
}

// pushChildren puts a node's children on the stack, and returns them.
func (d *document) pushChildren(parent int32) []int32 {
	base := len(d.stack)
	for child := d.nodes[parent].first; child != none; child = d.nodes[child].next {
		d.stack = append(d.stack, child)
	}
	return d.stack[base:]
}

var errNullKey = errors.New("the key of a JSON object is NULL")

// encoder writes the values of vectors as JSON.
type encoder struct {
	stack  []int32
	digits []byte
	names  map[string][]byte
	err    error
}

func (e *encoder) append(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	v, row = v.Resolve(row)
	switch t := &v.Type; t.Kind {
	case vector.String:
		return appendString(dst, v.Bytes(row))
	case vector.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes(row)), '"')
	case vector.Bool:
		return strconv.AppendBool(dst, v.Data[row] != 0)
	case vector.Float32, vector.Float64:
		x := v.Value(row).Float
		if e.digits = convert.AppendFloat(e.digits[:0], x, 64); math.IsNaN(x) || math.IsInf(x, 0) {
			return appendString(dst, e.digits)
		}
	case vector.Timestamp, vector.Instant:
		dst = convert.AppendTimestamp(append(dst, '"'), vector.Values[int64](v)[row], t.UnitsPerSecond(), 'T', convert.Shortest)
		if t.Kind == vector.Instant {
			dst = append(dst, 'Z')
		}
		return append(dst, '"')
	case vector.List:
		dst = append(dst, '[')
		offsets := vector.Values[int32](v)
		for i := offsets[row]; i < offsets[row+1]; i++ {
			dst = append(e.append(dst, v.Children[0], int(i)), ',')
		}
		return closing(dst, ']')
	case vector.Map:
		offsets, keys, values := vector.Values[int32](v), v.Children[0].Children[0], v.Children[0].Children[1]
		return e.object(dst, offsets[row], offsets[row+1], func(i int32) []byte { return e.key(keys, int(i)) },
			func(dst []byte, i int32) []byte { return e.append(dst, values, int(i)) })
	case vector.Struct:
		return e.object(dst, 0, int32(len(t.Fields)), func(i int32) []byte { return e.name(t.Fields[i].Name) },
			func(dst []byte, i int32) []byte { return e.append(dst, v.Children[i], row) })
	default:
		e.digits = convert.AppendDecimal(e.digits[:0], v.Value(row).Int, int(t.Scale))
	}
	return appendNumber(dst, e.digits)
}

func (e *encoder) key(keys *vector.Vector, row int) []byte {
	if keys.IsNull(row) {
		e.err = errNullKey
		return nil
	}
	return keys.Bytes(row)
}

// name lends a field's name as bytes.
func (e *encoder) name(name string) []byte {
	if e.names[name] == nil {
		e.names[name] = []byte(name)
	}
	return e.names[name]
}

// object appends a range of members. One for which value appends nothing is left out.
func (e *encoder) object(dst []byte, from, to int32, key func(int32) []byte, value func([]byte, int32) []byte) []byte {
	base := len(e.stack)
	for i := from; i < to; i++ {
		e.stack = append(e.stack, i)
	}
	dst = append(dst, '{')
	for _, i := range inKeyOrder(e.stack[base:], key) {
		named := append(appendString(dst, key(i)), ':')
		if member := value(named, i); len(member) > len(named) {
			dst = append(member, ',')
		}
	}
	e.stack = e.stack[:base]
	return closing(dst, '}')
}
