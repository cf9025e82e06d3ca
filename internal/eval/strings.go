package eval

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/text"
	"github.com/millrace/millrace/vector"
)

func init() {
	registerMapping(scalar.Lower, text.AppendLower)
	registerMapping("upper", text.AppendUpper)
	register("length", function{usage: "a string, bytes, a list or a map", bind: bindLength, kernel: lengthKernel})
	register("concat", function{usage: "strings", bind: variadic(vector.String), kernel: func(*scalar.Expr) kernel {
		return toText(func(dst []byte, f *frame, row int32) []byte {
			for _, v := range f.args {
				dst = append(dst, v.Bytes(int(row))...)
			}
			return dst
		})
	}})
	register("trim", function{usage: "a string", bind: signature(stringType, vector.String),
		kernel: fixed(toSlice(func(s []byte, _ *frame, _ int32) (from, to int) {
			s = bytes.TrimRight(s, " ")
			return len(s) - len(bytes.TrimLeft(s, " ")), len(s)
		}))})
	register("substring", function{usage: "a string, a position and optionally a length", bind: bindSubstring, kernel: fixed(toSlice(substring))})
	register("split", function{usage: "a string and a separator", bind: signature(textList, vector.String, vector.String), kernel: fixed(kernel{run: split})})
	register(scalar.Words, function{usage: "a string", bind: signature(textList, vector.String), kernel: wordsKernel})
}

var textList = vector.Type{Kind: vector.List, Fields: vector.Schema{{Name: "element", Type: stringType}}}

//go:noinline
func registerMapping(name string, appendMapped func(dst, s []byte) []byte) {
	register(name, function{usage: "a string", bind: signature(stringType, vector.String), kernel: func(*scalar.Expr) kernel {
		return toText(func(dst []byte, f *frame, row int32) []byte { return appendMapped(dst, f.args[0].Bytes(int(row))) })
	}})
}

func bindLength(e *scalar.Expr) error {
	if len(e.Args) == 1 {
		if kind := e.Args[0].Type.Kind; kind == vector.Bytes || kind == vector.List || kind == vector.Map {
			e.Type = int32Type
			return nil
		}
	}
	return signature(int32Type, vector.String)(e)
}

func lengthKernel(e *scalar.Expr) kernel {
	switch e.Args[0].Type.Kind {
	case vector.String:
		return fromText(func(s []byte) (int32, error) { return int32(countCharacters(s)), nil })
	case vector.Bytes:
		return total(func(view vector.View) int32 { return int32(view.Len()) })
	}
	return kernel{run: func(f *frame) error {
		offsets, out := vector.Values[int32](f.args[0]), output[int32](f)
		for _, row := range f.rows {
			out[row] = offsets[row+1] - offsets[row]
		}
		return nil
	}}
}

// countCharacters counts as skipCharacters steps: by the bytes that start a UTF-8 sequence, and the first.
func countCharacters(s []byte) int {
	n := min(len(s), 1)
	for _, c := range s[n:] {
		n += int(bit(utf8.RuneStart(c)))
	}
	return n
}

// skipCharacters returns the offset n characters on from another, or len(s).
func skipCharacters(s []byte, at int, n int64) int {
	if n >= int64(len(s)-at) {
		return len(s)
	}
	for ; n > 0 && at < len(s); n-- {
		for at++; at < len(s) && !utf8.RuneStart(s[at]); {
			at++
		}
	}
	return at
}

func bindSubstring(e *scalar.Expr) error {
	if len(e.Args) == 2 {
		e.Args = append(e.Args, scalar.LiteralOf(vector.Value{Type: int64Type, Valid: true, Int: vector.Widen(math.MaxInt32)}))
	}
	err := signature(stringType, vector.String, vector.Int64, vector.Int64)(e)
	if err == nil {
		length := e.Args[2]
		e.Nullable = e.Nullable || !isLiteral(length) || length.Value.Int.Hi < 0
	}
	return err
}

func substring(s []byte, f *frame, row int32) (from, to int) {
	position, length := operandOf[int64](f.args[1]).at(row), operandOf[int64](f.args[2]).at(row)
	if length < 0 {
		f.validity().Clear(int(row))
		return 0, 0
	}
	if position < 0 {
		if position += int64(countCharacters(s)) + 1; position < 1 {
			return 0, 0
		}
	}
	from = skipCharacters(s, 0, max(position-1, 0))
	return from, skipCharacters(s, from, length)
}

// endRows ends a list builder's rows before the given one.
func endRows(lists *vector.Builder, before int) {
	for lists.Len() < before {
		lists.EndRow()
	}
}

func split(f *frame) error {
	in, separators, lists := textsOf(f.args[0]), textsOf(f.args[1]), f.build()
	parts := lists.Child(0)
	for _, row := range f.rows {
		endRows(lists, int(row))
		s, separator := in.bytes(row), separators.bytes(row)
		for more := len(s) > 0; more; {
			var part []byte
			if len(separator) > 0 {
				part, s, more = bytes.Cut(s, separator)
			} else {
				end := skipCharacters(s, 0, 1)
				part, s, more = s[:end], s[end:], end < len(s)
			}
			parts.AppendBytes(part)
		}
	}
	endRows(lists, f.n)
	f.lend(lists.Vector())
	return nil
}

//go:noinline
func wordsKernel(*scalar.Expr) kernel {
	const wordsAtOnce = 512
	var tokenizer *text.Tokenizer
	return kernel{run: func(f *frame) error {
		if tokenizer == nil {
			tokenizer = text.NewTokenizer(f.account, false)
		}
		lists := f.build()
		tokenizer.Reset(f.args[0], f.rows)
		for words := tokenizer.Next(wordsAtOnce); words != nil; words = tokenizer.Next(wordsAtOnce) {
			for i, row := range tokenizer.Rows() {
				endRows(lists, int(row))
				lists.Child(0).AppendBytes(words.Bytes(i))
			}
		}
		endRows(lists, f.n)
		f.lend(lists.Vector())
		return nil
	}}
}
