package stringfn

import (
	"bytes"
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions/javaregexp"
	"github.com/millrace/millrace/vector"
)

// Functions of a string and a Java regular expression. One that is invalid gives NULL, or FALSE from Regexp.
var (
	Regexp = eval.Define("regexp", eval.MayFail, func(*scalar.Expr) eval.Kernel {
		var patterns javaregexp.Cache
		return conditions(func(f *eval.Frame, row int32) (bool, error) {
			source := f.Text(1, row)
			p, err := patterns.Get(source)
			return p != nil && len(source) > 0 && p.Occurs(f.Text(0, row)), err
		})
	})
	RegexpCount = matching("regexp_count", func(patterns *matcher) eval.Kernel {
		return integers(func(f *eval.Frame, row int32) (n int, err error) {
			p, s, m, err := patterns.first(f, row)
			for ; m != nil; m = p.Next(s, m) {
				n++
			}
			return n, err
		})
	})
	RegexpInstr = matching("regexp_instr", func(patterns *matcher) eval.Kernel {
		return integers(func(f *eval.Frame, row int32) (int, error) {
			_, s, m, err := patterns.first(f, row)
			if m == nil {
				return 0, err
			}
			return units(s[:m[0]]) + 1, nil
		})
	})
	// RegexpExtract and RegexpExtractAll also take the number of a group.
	RegexpExtract    = matching("regexp_extract", func(patterns *matcher) eval.Kernel { return eval.ToText(patterns.extract) })
	RegexpExtractAll = matching("regexp_extract_all", func(patterns *matcher) eval.Kernel { return eval.Build(patterns.extractAll) })
	// RegexpReplace also takes the replacement, in which nothing is special.
	RegexpReplace = matching("regexp_replace", func(patterns *matcher) eval.Kernel { return growing(patterns.replace) })
	// StrToMap takes two patterns: the one between entries, and the one after a key.
	StrToMap = eval.Define("str_to_map", eval.MayFail, func(*scalar.Expr) eval.Kernel { return eval.Build(new(mapParser).parse) })
)

// Similar takes a string, a pattern of SIMILAR TO, and an escape or the empty string.
var Similar = eval.Define("similar_to", eval.MayFail, func(*scalar.Expr) eval.Kernel {
	var source, escape string
	var p *javaregexp.Pattern
	return conditions(func(f *eval.Frame, row int32) (_ bool, err error) {
		if p == nil || source != string(f.Text(1, row)) || escape != string(f.Text(2, row)) {
			source, escape = string(f.Text(1, row)), string(f.Text(2, row))
			if p, err = CompileSimilar(source, escape); err != nil {
				return false, err
			}
		}
		return p.Occurs(f.Text(0, row)), nil
	})
})

// CompileSimilar compiles a pattern of SIMILAR TO.
func CompileSimilar(pattern, escape string) (*javaregexp.Pattern, error) {
	java, err := javaregexp.FromSimilar(pattern, escape)
	if err != nil {
		return nil, err
	}
	return javaregexp.Compile(java)
}

// conditions makes a kernel of a condition that may fail.
func conditions(holds func(f *eval.Frame, row int32) (bool, error)) eval.Kernel {
	return eval.Run(func(f *eval.Frame) error {
		out := eval.Output[uint8](f)
		clear(out)
		for _, row := range f.Rows() {
			if yes, err := holds(f, row); err != nil {
				return f.Fail(row, err)
			} else if yes {
				out[row] = 1
			}
		}
		return nil
	})
}

// matcher applies a call's second argument to its first.
type matcher struct{ javaregexp.Cache }

func matching(name string, kernel func(*matcher) eval.Kernel) eval.Extension {
	return eval.Define(name, eval.MayFail|eval.MayBeNull, func(*scalar.Expr) eval.Kernel { return kernel(new(matcher)) })
}

// first returns a row's pattern, string and first match. With no valid pattern, it makes the row NULL.
func (c *matcher) first(f *eval.Frame, row int32) (*javaregexp.Pattern, []byte, javaregexp.Match, error) {
	p, err := c.Get(f.Text(1, row))
	if p == nil {
		f.SetNull(row)
		return nil, nil, nil, err
	}
	s := f.Text(0, row)
	return p, s, p.First(s), nil
}

func (c *matcher) extract(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	p, s, m, err := c.first(f, row)
	if group := integer(f, 2, row); m != nil && 0 <= group && group <= p.Groups() {
		if from, to, ok := m.Group(group); ok {
			return append(dst, s[from:to]...), nil
		}
	}
	f.SetNull(row)
	return nil, err
}

func (c *matcher) extractAll(out *vector.Builder, f *eval.Frame, row int32) error {
	p, s, m, err := c.first(f, row)
	group := integer(f, 2, row)
	if p == nil || group < 0 || group > p.Groups() {
		out.AppendNull()
		return err
	}
	for ; m != nil; m = p.Next(s, m) {
		if from, to, ok := m.Group(group); ok {
			out.Child(0).AppendBytes(s[from:to])
		} else {
			out.Child(0).AppendNull()
		}
	}
	out.EndRow()
	return nil
}

func (c *matcher) replace(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	p, s, m, err := c.first(f, row)
	at := 0
	for with := f.Text(2, row); m != nil; m = p.Next(s, m) {
		if dst, at = append(append(dst, s[at:m[0]]...), with...), m[1]; tooLong(dst, s) {
			return nil, errLongValue
		}
	}
	return append(dst, s[at:]...), err
}

type mapParser struct {
	patterns [2]javaregexp.Cache
	parts    [][]byte
	entries  []entry
}

type entry struct {
	key, value []byte
	hasValue   bool
}

// firstSeparator finds where to split s. As in Java, an empty match at the start does not count.
func firstSeparator(p *javaregexp.Pattern, s []byte) javaregexp.Match {
	m := p.First(s)
	if m != nil && m[1] == 0 {
		return p.Next(s, m)
	}
	return m
}

// parse gives the keys in order, each with its last value.
func (c *mapParser) parse(out *vector.Builder, f *eval.Frame, row int32) error {
	var patterns [2]*javaregexp.Pattern
	for i := range patterns {
		var err error
		if patterns[i], err = c.patterns[i].Get(f.Text(1+i, row)); err != nil {
			return err
		} else if patterns[i] == nil {
			return javaregexp.ErrSyntax
		}
	}
	s, at := f.Text(0, row), 0
	c.parts, c.entries = c.parts[:0], c.entries[:0]
	for m := firstSeparator(patterns[0], s); m != nil; m = patterns[0].Next(s, m) {
		c.parts, at = append(c.parts, s[at:m[0]]), m[1]
	}
	c.parts = append(c.parts, s[at:])
	for _, part := range slices.Backward(c.parts) {
		if m := firstSeparator(patterns[1], part); m != nil {
			c.entries = append(c.entries, entry{part[:m[0]], part[m[1]:], true})
		} else if len(part) > 0 || len(c.entries) > 0 { // empty parts at the end do not count
			c.entries = append(c.entries, entry{key: part})
		}
	}
	slices.SortStableFunc(c.entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	entries := out.Child(0)
	for _, e := range slices.CompactFunc(c.entries, func(a, b entry) bool { return bytes.Equal(a.key, b.key) }) {
		if entries.Child(0).AppendBytes(e.key); e.hasValue {
			entries.Child(1).AppendBytes(e.value)
		} else {
			entries.Child(1).AppendNull()
		}
		entries.EndRow()
	}
	out.EndRow()
	return nil
}
