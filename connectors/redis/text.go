package redis

import (
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// texts turns a layout's columns into keys and values.
type texts struct {
	layout
	prefix    string
	appenders []convert.AppendFunc // by column
	scratch   []byte
}

func newTexts(l layout, prefix string) *texts {
	t := &texts{layout: l, prefix: prefix}
	for _, field := range l.schema {
		appender := convert.Appender(field.Type)
		if field.Type.Kind.IsView() {
			appender = func(dst []byte, v *vector.Vector, row int) []byte { return append(dst, v.Bytes(row)...) }
		}
		t.appenders = append(t.appenders, appender)
	}
	return t
}

// text returns a value that is not NULL.
func (t *texts) text(column int, v *vector.Vector, row int) string {
	t.scratch = t.appenders[column](t.scratch[:0], v, row)
	return string(t.scratch)
}

// keyOf takes the vectors of the key's columns. In a key of several, a backslash leads each colon and backslash of a value.
func (t *texts) keyOf(vectors []*vector.Vector, row int) string {
	if len(t.key) == 1 {
		t.scratch = t.appenders[t.key[0]](append(t.scratch[:0], t.prefix...), vectors[0], row)
		return string(t.scratch)
	}
	key := []byte(t.prefix)
	for i, column := range t.key {
		t.scratch = t.appenders[column](t.scratch[:0], vectors[i], row)
		for _, c := range t.scratch {
			if c == ':' || c == '\\' {
				key = append(key, '\\')
			}
			key = append(key, c)
		}
		key = append(key, ':')
	}
	return string(key[:len(key)-1])
}

// pick appends the vectors at some indexes.
func pick(dst, vectors []*vector.Vector, indexes []int) []*vector.Vector {
	for _, i := range indexes {
		dst = append(dst, vectors[i])
	}
	return dst
}
