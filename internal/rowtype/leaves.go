package rowtype

import "github.com/millrace/millrace/vector"

// Leaf is a place in a record that holds a number, a string, a byte slice, a time.Time
// in nanoseconds (an Instant), or a struct, whose fields are the next leaves.
type Leaf struct {
	Offset uintptr
	Type   vector.Type
}

func appendLeaves(leaves []Leaf, columns []*codec, offset uintptr) (_ []Leaf, all bool) {
	for _, c := range columns {
		t := c.column.Type
		leaves = append(leaves, Leaf{offset + c.offset, t})
		switch c.form {
		case formPlain:
			all = t.Kind != vector.Instant
		case formString:
			all = t.Kind == vector.String
		case formBytes:
			all = t.Kind == vector.Bytes
		case formTime:
			all = t.Kind == vector.Instant && t.Precision == 9
		case formStruct:
			leaves, all = appendLeaves(leaves, c.children, offset+c.offset)
		default:
			all = false
		}
		if !all {
			return nil, false
		}
	}
	return leaves, true
}
