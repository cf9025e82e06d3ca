package jsonfn

import (
	"bytes"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Functions that write JSON, or undo that.
var (
	// String takes a value with no date, time or duration, in which the keys of maps are strings.
	String = eval.Define("json_string", eval.MayFail, encoding(func(e *encoder, dst []byte, f *eval.Frame, row int32) []byte {
		return e.append(dst, f.Args()[0], int(row))
	}))
	// Object takes keys, each followed by JSON text, and then the text that stands for NULL. If that is empty, NULLs are left out.
	Object = eval.Define("json_object", eval.MayFail|eval.NeverNull, func(call *scalar.Expr) eval.Kernel {
		return encoding(func(e *encoder, dst []byte, f *eval.Frame, row int32) []byte {
			args := f.Args()
			return e.object(dst, 0, int32(len(args)/2), func(i int32) []byte { return e.key(args[2*i], int(row)) },
				func(dst []byte, i int32) []byte { return append(dst, orLast(args, int(2*i+1), row)...) })
		})(call).SeeingNulls()
	})
	// Array is Object with no keys.
	Array = eval.Define("json_array", eval.NeverNull, func(*scalar.Expr) eval.Kernel { return eval.ToText(appendArray).SeeingNulls() })
	// Normal rewrites JSON text as the other functions write it. A blank text is NULL.
	Normal = eval.Define("json", eval.MayFail|eval.MayBeNull, normalKernel)
	Quote  = eval.Define("json_quote", 0, func(*scalar.Expr) eval.Kernel {
		return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
			return appendASCIIString(dst, f.Text(0, row)), nil
		})
	})
	Unquote = eval.Define("json_unquote", 0, unquoteKernel)
)

func encoding(appendRow func(e *encoder, dst []byte, f *eval.Frame, row int32) []byte) func(*scalar.Expr) eval.Kernel {
	return func(*scalar.Expr) eval.Kernel {
		e := &encoder{names: map[string][]byte{}}
		return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
			e.err = nil
			dst = appendRow(e, dst, f, row)
			return dst, e.err
		})
	}
}

// orLast returns a row of the ith argument, or of the last if that is NULL.
func orLast(args []*vector.Vector, i int, row int32) []byte {
	if args[i].IsNull(int(row)) {
		i = len(args) - 1
	}
	return args[i].Bytes(int(row))
}

func appendArray(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	dst = append(dst, '[')
	for i := range len(f.Args()) - 1 {
		if element := orLast(f.Args(), i, row); len(element) > 0 {
			dst = append(append(dst, element...), ',')
		}
	}
	return closing(dst, ']'), nil
}

func normalKernel(*scalar.Expr) eval.Kernel {
	var d document
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		switch s := bytes.TrimSpace(f.Text(0, row)); {
		case len(s) == 0:
			f.SetNull(row)
			return nil, nil
		case !d.parse(s):
			return nil, errNotJSON
		}
		return d.appendJSON(dst, 0), nil
	})
}

func unquoteKernel(*scalar.Expr) eval.Kernel {
	var d document
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		s := f.Text(0, row)
		if len(s) > 0 && s[0] == '"' && d.parse(s) && len(d.rest) == 0 {
			s = d.nodes[0].value
		}
		return append(dst, s...), nil
	})
}
