package javaregexp

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// marked returns s with each match in angle brackets.
func marked(p *Pattern, s string) string {
	out, at := "", 0
	for m := p.First([]byte(s)); m != nil; m = p.Next([]byte(s), m) {
		out, at = out+s[at:m[0]]+"<"+s[m[0]:m[1]]+">", m[1]
	}
	return out + s[at:]
}

func TestPatternsMeanWhatTheyDoInJava(t *testing.T) {
	for _, c := range [][3]string{
		{`b*`, "abc", "<>a<b><>c<>"},
		{`^a`, "aaa", "<a>aa"},
		{`(?m)^a`, "aa\na", "<a>a\n<a>"},
		{`\ba`, "aa a", "<a>a <a>"},
		{`a$`, "aa", "a<a>"},
		{`a$`, "a\na\n", "a\n<a>\n"},
		{`$`, "a\n", "a<>\n<>"},
		{`a\z`, "a\n", "a\n"},
		{`.+`, "a\rb", "<a>\r<b>"},
		{`(?s:.).`, "\na\n\n", "<\na>\n\n"},
		{`(?iu)é|a`, "ÉA", "<É><A>"},
		{`a+?`, "aa", "<a><a>"},
		{`\s\h\R`, "\v\u00a0\r\n", "<\v\u00a0\r\n>"},
		{`[\S&]+`, "a b", "<a> <b>"},
		{`[a[0-9]^]+`, "a1^b", "<a1^>b"},
		{`[]\-]+`, "a]-", "a<]->"},
		{`\p{Alpha}\P{Digit}\p{IsHan}\pL`, "a-李é", "<a-李é>"},
		{`\u00e9\ud83d\ude00\0101\x41\cA\e\，`, "é😀AA\x01\x1b，", "<é😀AA\x01\x1b，>"},
		{`\Q.*\E(?<name>a)`, "b.*a", "b<.*a>"},
	} {
		p, err := Compile(c[0])
		require.NoError(t, err, c[0])
		assert.Equal(t, c[2], marked(p, c[1]), c[0])
	}
}

func TestWhatIsNotSupportedIsNamed(t *testing.T) {
	for pattern, want := range map[string]string{
		`a(?!b)`: "look-ahead", `(?<=a)b`: "look-behind", `(a)\1`: "back-references", `a*+`: "possessive", `(?>a)`: "atomic",
		`[a-z&&[^b]]`: "&&", `(?x)a`: "(?x)", `a{2000}`: "1000", `\p{InGreek}`: "blocks", `\Ga`: `\G`,
	} {
		_, err := new(Cache).Get([]byte(pattern))
		assert.ErrorContains(t, err, want, pattern)
	}
	for _, pattern := range []string{`(`, `[a`, `*`, `a{`, `\`, `\y`, `(?P<n>a)`} {
		_, err := Compile(pattern)
		assert.ErrorIs(t, err, ErrSyntax, pattern)
	}
}

func FuzzMatchesAscendWithinTheText(f *testing.F) {
	f.Add(`(?m:^a|\b)([\p{L}\s]*)$`, "a é\r\n")
	f.Add(`(?i)\Qa\E\u0041{1,2}?(?<n>\Z)`, "aa\n")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		if p, err := Compile(pattern); err == nil {
			require.Equal(t, p.Occurs([]byte(s)), marked(p, s) != s)
		}
	})
}
