package stringfn

import (
	"bytes"
	"errors"
	"unicode"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Functions that return a part of their first argument, with no copy.
var (
	// Slice takes a string, and as literals that are not negative the characters to skip and to keep.
	Slice = eval.Define("slice", 0, sliceKernel)
	Left  = stateless("left", 0, eval.ToSlice(func(s []byte, f *eval.Frame, row int32) (from, to int) {
		return 0, skip(s, integer(f, 1, row))
	}))
	Right = stateless("right", 0, eval.ToSlice(func(s []byte, f *eval.Frame, row int32) (from, to int) {
		return skipBack(s, integer(f, 1, row)), len(s)
	}))
	// The trims take a string and the characters to remove.
	TrimBoth     = trimming("btrim", true, true)
	TrimLeading  = trimming("ltrim", true, false)
	TrimTrailing = trimming("rtrim", false, true)
	SplitIndex   = stateless("split_index", eval.MayBeNull, eval.ToSlice(splitIndex))
)

// Functions that search their first argument for the second.
var (
	// Locate also takes the position to start from.
	Locate = stateless("locate", 0, integers(func(f *eval.Frame, row int32) (int, error) {
		return locate(f.Text(0, row), f.Text(1, row), integer(f, 2, row)), nil
	}))
	// Instr also takes that position, which counts from the end if it is negative, and which occurrence to find.
	Instr      = stateless("instr", eval.MayFail, integers(instr))
	StartsWith = stateless("startswith", 0, eval.Test(func(f *eval.Frame, row int32) bool {
		return bytes.HasPrefix(f.Text(0, row), f.Text(1, row))
	}))
	EndsWith = stateless("endswith", 0, eval.Test(func(f *eval.Frame, row int32) bool {
		return bytes.HasSuffix(f.Text(0, row), f.Text(1, row))
	}))
)

func sliceKernel(call *scalar.Expr) eval.Kernel {
	start, length := int(call.Args[1].Value.Int.Lo), int(call.Args[2].Value.Int.Lo)
	if start == 0 && length <= 4 {
		return prefixKernel(length)
	}
	return eval.ToSlice(func(s []byte, _ *eval.Frame, _ int32) (from, to int) {
		from = skip(s, start)
		return from, from + skip(s[from:], length)
	}).WithLiterals(2)
}

// prefixKernel keeps up to 4 characters. If they are ASCII, it reads only the view, which holds them.
func prefixKernel(length int) eval.Kernel {
	const highBits = 0x80808080 << 32
	mask := (uint64(1)<<(8*length) - 1) << 32
	var result vector.Vector
	return eval.Run(func(f *eval.Frame) error {
		in, out := vector.Values[vector.View](f.Args()[0]), eval.Output[vector.View](f)
		buffers := f.Args()[0].Buffers
		for _, row := range f.Rows() {
			view := &in[row]
			if prefix := view[0] & mask; prefix&highBits == 0 {
				out[row] = vector.View{prefix | uint64(min(view.Len(), length))}
				continue
			}
			s := view.Bytes(buffers)
			out[row] = vector.MakeView(s[:skip(s, length)], int(uint32(view[1])), int(view[1]>>32))
		}
		result = vector.Vector{Len: f.Len(), Data: vector.Cast[uint8](out), Buffers: buffers}
		f.Lend(&result)
		return nil
	}).WithLiterals(2)
}

func trimming(name string, leading, trailing bool) eval.Extension {
	return stateless(name, 0, eval.ToSlice(func(s []byte, f *eval.Frame, row int32) (from, to int) {
		set := f.Text(1, row)
		for to = len(s); trailing && to > 0; {
			last := skipBack(s[:to], 1)
			if !holds(set, s[last:to]) {
				break
			}
			to = last
		}
		for leading && from < to {
			_, size := utf8.DecodeRune(s[from:to])
			if !holds(set, s[from:from+size]) {
				break
			}
			from += size
		}
		return from, to
	}))
}

func holds(set, character []byte) bool {
	if len(set) == 1 {
		return len(character) == 1 && set[0] == character[0]
	}
	return bytes.Contains(set, character)
}

// splitIndex splits at white space if the separator is empty.
func splitIndex(s []byte, f *eval.Frame, row int32) (from, to int) {
	separator, index := f.Text(1, row), integer(f, 2, row)
	for ; index >= 0 && len(s) > 0; index-- {
		length, width := bytes.Index(s[from:], separator), len(separator)
		if width == 0 {
			if length = bytes.IndexFunc(s[from:], unicode.IsSpace); length >= 0 {
				width = skip(s[from+length:], 1)
			}
		}
		switch {
		case index == 0 && length < 0:
			return from, len(s)
		case index == 0:
			return from, from + length
		case length < 0:
			return noPart(f, row)
		}
		from += length + width
	}
	return noPart(f, row)
}

func locate(s, needle []byte, position int) int {
	if len(needle) == 0 {
		return 1
	}
	from := skip(s, position-1)
	i := bytes.Index(s[from:], needle)
	if i < 0 {
		return 0
	}
	return count(s[:from+i]) + 1
}

func instr(f *eval.Frame, row int32) (int, error) {
	s, needle, position, nth := f.Text(0, row), f.Text(1, row), integer(f, 2, row), integer(f, 3, row)
	switch {
	case nth <= 0:
		return 0, errors.New("occurrences are numbered from 1")
	case position == 0:
		return 0, nil
	case len(needle) == 0 && position < 0:
		return count(s) + 1, nil
	case len(needle) == 0:
		return 1, nil
	}
	from, to, at := skip(s, position-1), skipBack(s, -position-1), 0
	for ; nth > 0; nth-- {
		if position < 0 {
			at = bytes.LastIndex(s[:to], needle)
			to = at + len(needle) - 1
		} else if at = bytes.Index(s[from:], needle); at >= 0 {
			at += from
			from = at + 1
		}
		if at < 0 {
			return 0, nil
		}
	}
	return count(s[:at]) + 1, nil
}
