package files

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// nullFolder is Hive's name for the partition of NULL.
const nullFolder = "__HIVE_DEFAULT_PARTITION__"

// appendEscaped escapes what Hive does, and whatever else some file system would refuse or change.
func appendEscaped(dst, text []byte) []byte {
	valid := utf8.Valid(text)
	for i, c := range text {
		switch {
		case c < ' ', c == 0x7f, c >= utf8.RuneSelf && !valid, strings.IndexByte(`"#%'*/:=?\{[]^<>|`, c) >= 0,
			i == 0 && (c == '.' || string(text) == nullFolder), i == len(text)-1 && (c == '.' || c == ' '):
			const digits = "0123456789ABCDEF"
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// unescape leaves a % that starts no escape as it is.
func unescape(text string) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if c, err := hex.DecodeString(text[i+1 : i+3]); err == nil {
				out = append(out, c...)
				i += 2
				continue
			}
		}
		out = append(out, text[i])
	}
	return string(out)
}

// partitionKeys returns the keys of all key=value folders, in order of appearance.
func partitionKeys(entries []entry) (keys []string) {
	for _, e := range entries {
		for _, folder := range e.folders {
			if key, _, ok := strings.Cut(folder, "="); ok && key != "" && !slices.Contains(keys, unescape(key)) {
				keys = append(keys, unescape(key))
			}
		}
	}
	return keys
}

// partitionValue returns the value of the file's innermost folder with that key.
func (e entry) partitionValue(key string, field vector.Field) (vector.Value, error) {
	for _, folder := range slices.Backward(e.folders) {
		if k, text, ok := strings.Cut(folder, "="); ok && unescape(k) == key {
			value, err := parseFolder(text, field)
			if err != nil {
				err = fmt.Errorf("%s: folder %s does not hold a value of column %s %s: %w", e.name, folder, field.Name, field.Type, err)
			}
			return value, err
		}
	}
	return vector.Value{}, fmt.Errorf("%s is in no %s=... folder, as other files are; move it, or name the files with a glob", e.name, key)
}

func parseFolder(text string, field vector.Field) (vector.Value, error) {
	t := field.Type
	parse := convert.Parser(t)
	switch {
	case text == nullFolder, text == "" && !t.Kind.IsView():
		if !field.Nullable {
			return vector.Value{}, fmt.Errorf("it stands for NULL; declare the column as nullable")
		}
		return vector.Value{Type: t}, nil
	case t.Kind.IsView():
		return vector.Value{Type: t, Valid: true, Text: unescape(text)}, nil
	case parse == nil:
		return vector.Value{}, fmt.Errorf("a partition column cannot have this type")
	}
	v := vector.Vector{Type: t, Len: 1, Data: vector.Cast[byte](make([]uint64, 2))}
	err := parse(v.Data, 0, []byte(unescape(text)))
	return v.Value(0), err
}

// addPartitionColumns appends a column for each key that the files do not have as a column themselves.
func addPartitionColumns(schema vector.Schema, entries []entry) vector.Schema {
	schema = slices.Clone(schema)
	for _, key := range partitionKeys(entries) {
		if i, err := schema.Find(key); err == nil {
			schema[i].Nullable = true
		} else {
			schema = append(schema, inferPartitionColumn(key, entries))
		}
	}
	return schema
}

// inferPartitionColumn picks a type only if every value reads back as its folder spells it.
func inferPartitionColumn(key string, entries []entry) vector.Field {
	asText := vector.Field{Name: key, Type: vector.String.Type(), Nullable: true}
	for _, kind := range []vector.Kind{vector.Int64, vector.Date, vector.Bool} {
		field := vector.Field{Name: key, Type: kind.Type(), Nullable: true}
		if !slices.ContainsFunc(entries, func(e entry) bool {
			text, _ := e.partitionValue(key, asText)
			value, err := e.partitionValue(key, field)
			return err != nil || value.String() != text.String()
		}) {
			return field
		}
	}
	return asText
}
