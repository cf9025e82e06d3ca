package rowcodec

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/vector"
)

const (
	schemaVersion = 1
	maxDepth      = 1000
)

var errSchema = errors.New("a stored schema is damaged")

// MarshalSchema returns a schema as bytes, led by a version.
func MarshalSchema(schema vector.Schema) []byte { return appendSchema([]byte{schemaVersion}, schema) }

func appendSchema(dst []byte, schema vector.Schema) []byte {
	dst = appendNumber(dst, uint64(len(schema)))
	for _, f := range schema {
		nullable := byte(0)
		if f.Nullable {
			nullable = 1
		}
		dst = append(appendNumber(dst, uint64(len(f.Name))), f.Name...)
		dst = append(dst, byte(f.Type.Kind), f.Type.Precision, f.Type.Scale, nullable)
		dst = appendSchema(dst, f.Type.Fields)
	}
	return dst
}

// UnmarshalSchema is the reverse of MarshalSchema.
func UnmarshalSchema(data []byte) (vector.Schema, error) {
	if len(data) == 0 {
		return nil, errSchema
	}
	if data[0] != schemaVersion {
		return nil, fmt.Errorf("a stored schema has version %d, and this release reads version %d; use the release that wrote it", data[0], schemaVersion)
	}
	schema, end := readSchema(data, 1, 0)
	if end != len(data) {
		return nil, errSchema
	}
	return schema, nil
}

func readSchema(src []byte, at, depth int) (schema vector.Schema, end int) {
	count, at := length(src, at)
	for ; count > 0 && at >= 0; count-- {
		n, name := length(src, at)
		if at = name + n; name < 0 || at+4 > len(src) || depth == maxDepth {
			return nil, -1
		}
		t := vector.Type{Kind: vector.Kind(src[at]), Precision: src[at+1], Scale: src[at+2]}
		f := vector.Field{Name: string(src[name:at]), Type: t, Nullable: src[at+3] != 0}
		if f.Type.Fields, at = readSchema(src, at+4, depth+1); !wellFormed(f.Type) {
			return nil, -1
		}
		schema = append(schema, f)
	}
	return schema, at
}

func wellFormed(t vector.Type) bool {
	switch t.Kind {
	case vector.Struct:
		return true
	case vector.List:
		return len(t.Fields) == 1
	case vector.Map:
		return len(t.Fields) == 1 && t.Fields[0].Type.Kind == vector.Struct && len(t.Fields[0].Type.Fields) == 2
	}
	return t.Kind < vector.List && len(t.Fields) == 0
}
