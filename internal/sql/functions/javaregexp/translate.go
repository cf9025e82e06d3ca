package javaregexp

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	lineEnds   = `\n\r\x{85}\x{2028}\x{2029}`
	horizontal = `\t \xA0\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}`
	vertical   = `\x0B\f` + lineEnds
	// beforeLastNewline stands for a look-ahead: the text it captures is cut from the match.
	beforeLastNewline = `(?:\z|(?P<newline>\r?\n)\z)`
)

var (
	flagGroup  = regexp.MustCompile(`^\(\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])`)
	namedGroup = regexp.MustCompile(`^\(\?<[a-zA-Z][a-zA-Z0-9]*>`)
	repetition = regexp.MustCompile(`^(?:[*+?]|\{\d+(?:,\d*)?\})`)
	codeEscape = regexp.MustCompile(`^(?:u[[:xdigit:]]{4}|0[0-3]?[0-7]{1,2})`)
	property   = regexp.MustCompile(`^[pP](?:\{[^}]*\}|[A-Z])`)

	// properties gives the members of the classes that Go names differently.
	properties = map[string]string{
		"Lower": "[:lower:]", "Upper": "[:upper:]", "ASCII": "[:ascii:]", "Alpha": "[:alpha:]", "Digit": "[:digit:]",
		"Alnum": "[:alnum:]", "Punct": "[:punct:]", "Graph": "[:graph:]", "Print": "[:print:]", "Blank": "[:blank:]",
		"Cntrl": "[:cntrl:]", "XDigit": "[:xdigit:]", "Space": "[:space:]",
		"IsAlphabetic": `\pL`, "IsLetter": `\pL`, "IsDigit": `\p{Nd}`, "IsPunctuation": `\pP`,
		"IsLowercase": `\p{Ll}`, "IsUppercase": `\p{Lu}`, "javaLowerCase": `\p{Ll}`, "javaUpperCase": `\p{Lu}`,
	}
)

// mode holds the flags that change what a dot and a dollar mean.
type mode struct{ dotAll, multiline bool }

// translator rewrites a Java pattern in Go's syntax.
type translator struct {
	rest string
	out  strings.Builder
	end  string // what stands for the end of the text
	mode
	outer []mode // of the enclosing groups
	// looksBack and looksAhead report an assertion on what precedes, and on the end.
	looksBack, looksAhead bool
}

func unsupported(what string) error {
	return fmt.Errorf("regular expressions run in linear time, and so do not support %s", what)
}

func (t *translator) cut(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) take(token *regexp.Regexp) string {
	text := token.FindString(t.rest)
	t.rest = t.rest[len(text):]
	return text
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) literal(r rune) { fmt.Fprintf(&t.out, `\x{%x}`, r) }

func (t *translator) run() (err error) {
	for t.rest != "" && err == nil {
		if count := t.take(repetition); count != "" {
			if t.out.WriteString(count); t.cut("+") {
				return unsupported("possessive quantifiers, such as " + count + "+")
			}
			continue
		}
		switch {
		case t.rest[0] == '(':
			err = t.group()
		case t.rest[0] == '{':
			return ErrSyntax
		case t.cut(")"):
			if n := len(t.outer) - 1; n >= 0 {
				t.mode, t.outer = t.outer[n], t.outer[:n]
			}
			t.out.WriteByte(')')
		case t.cut("["):
			err = t.class()
		case !t.dotAll && t.cut("."):
			t.out.WriteString("[^" + lineEnds + "]")
		case !t.multiline && t.cut("$"), t.cut(`\Z`):
			t.looksAhead = true
			t.out.WriteString(t.end)
		case t.cut(`\R`):
			t.out.WriteString(`(?:\r\n|[` + vertical + `])`)
		case t.cut(`\`):
			err = t.escape(false)
		default:
			t.looksBack = t.looksBack || t.rest[0] == '^'
			t.out.WriteRune(t.next())
		}
	}
	return err
}

func (t *translator) group() error {
	switch {
	case t.cut("(?="), t.cut("(?!"):
		return unsupported("look-ahead, (?= and (?!")
	case t.cut("(?<="), t.cut("(?<!"):
		return unsupported("look-behind, (?<= and (?<!")
	case t.cut("(?>"):
		return unsupported("atomic groups, (?>")
	}
	parts := flagGroup.FindStringSubmatch(t.rest)
	if parts == nil {
		if t.take(namedGroup) == "" && t.cut("(") && t.cut("?") {
			return ErrSyntax
		}
		t.outer = append(t.outer, t.mode)
		t.out.WriteByte('(')
		return nil
	}
	t.rest = t.rest[len(parts[0]):]
	if parts[3] == ":" {
		t.outer = append(t.outer, t.mode)
		t.out.WriteString("(?:")
	}
	for i, sign := range []string{"", "-"} {
		for _, flag := range parts[1+i] {
			switch flag {
			case 's':
				t.dotAll = sign == ""
			case 'm':
				t.multiline = sign == ""
			case 'u':
				continue
			case 'x', 'd', 'U':
				return fmt.Errorf("regular expressions do not support the flag (?%c)", flag)
			}
			fmt.Fprintf(&t.out, "(?%s%c)", sign, flag)
		}
	}
	return nil
}

// class copies a character class from after its bracket, and flattens those within it.
func (t *translator) class() error {
	if t.out.WriteByte('['); t.cut("^") {
		t.out.WriteByte('^')
	}
	if t.cut("]") {
		t.literal(']')
	}
	for depth := 1; depth > 0; {
		switch {
		case t.rest == "":
			return ErrSyntax
		case t.cut("&&"), t.cut("[^"):
			return errors.New("regular expressions do not support && or [^ within a class; list its characters")
		case t.cut("["):
			depth++
		case t.cut("]"):
			depth--
		case t.cut(`\`):
			if err := t.escape(true); err != nil {
				return err
			}
		case t.cut("^"):
			t.literal('^')
		default:
			t.out.WriteRune(t.next())
		}
	}
	t.out.WriteByte(']')
	return nil
}

// escape translates what follows a backslash.
func (t *translator) escape(inClass bool) error {
	if t.rest == "" {
		return ErrSyntax
	}
	if code := t.take(codeEscape); code != "" {
		r := codePoint(code)
		if utf16.IsSurrogate(r) && strings.HasPrefix(t.rest, `\u`) && t.cut(`\`) {
			r = utf16.DecodeRune(r, codePoint(t.take(codeEscape)))
		}
		t.literal(r)
		return nil
	}
	if name := t.take(property); name != "" {
		return t.members(propertyMembers(strings.Trim(name[1:], "{}")), name[0] == 'P', inClass)
	}
	switch r := t.next(); {
	case r == 'Q':
		var quoted string
		quoted, t.rest, _ = strings.Cut(t.rest, `\E`)
		for _, r := range quoted {
			t.literal(r)
		}
	case r == 's', r == 'S':
		return t.members("[:space:]", r == 'S', inClass)
	case r == 'h', r == 'H':
		return t.members(horizontal, r == 'H', inClass)
	case r == 'v', r == 'V':
		return t.members(vertical, r == 'V', inClass)
	case r == 'e':
		t.literal(0x1B)
	case r == 'c':
		t.literal(t.next() ^ 0x40)
	case r == 'k', '1' <= r && r <= '9':
		return unsupported(`back-references, such as \` + string(r))
	case r == 'G', r == 'X', r == 'N':
		return fmt.Errorf(`regular expressions do not support \%c`, r)
	case 'a' <= r|0x20 && r|0x20 <= 'z':
		t.looksBack = t.looksBack || r == 'A' || r == 'b' || r == 'B'
		t.out.WriteString(`\` + string(r))
	default:
		t.literal(r)
	}
	return nil
}

func codePoint(code string) rune {
	base := 8
	if strings.HasPrefix(code, "u") {
		code, base = code[1:], 16
	}
	n, _ := strconv.ParseInt(code, base, 32)
	return rune(n)
}

func propertyMembers(name string) string {
	if members, found := properties[name]; found {
		return members
	}
	return `\p{` + strings.TrimPrefix(name[strings.IndexByte(name, '=')+1:], "Is") + "}"
}

// members writes a set of characters, or the set of all others.
func (t *translator) members(set string, negated, inClass bool) error {
	switch {
	case strings.HasPrefix(set, `\p{In`) && set != `\p{Inherited}`:
		return fmt.Errorf("regular expressions do not support Unicode blocks, such as %s; give the range", set)
	case !inClass && negated:
		set = "[^" + set + "]"
	case !inClass:
		set = "[" + set + "]"
	case negated && set[0] == '[':
		set = "[:^" + set[2:]
	case negated && set[1] == 'p':
		set = `\P` + set[2:]
	case negated:
		return errors.New(`regular expressions do not support \H or \V within a class`)
	}
	t.out.WriteString(set)
	return nil
}

var similarClasses = strings.NewReplacer(
	"[:ALPHA:]", `\p{Alpha}`, "[:alpha:]", `\p{Alpha}`, "[:UPPER:]", `\p{Upper}`, "[:upper:]", `\p{Upper}`,
	"[:LOWER:]", `\p{Lower}`, "[:lower:]", `\p{Lower}`, "[:DIGIT:]", `\d`, "[:digit:]", `\d`,
	"[:SPACE:]", " ", "[:space:]", " ", "[:WHITESPACE:]", `\s`, "[:whitespace:]", `\s`,
	"[:ALNUM:]", `\p{Alnum}`, "[:alnum:]", `\p{Alnum}`)

// FromSimilar returns the Java pattern for one of SIMILAR TO. The escape is one character, or empty.
func FromSimilar(pattern, escape string) (string, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return "", fmt.Errorf("the escape must be one character, not %q", escape)
	}
	t, depth := translator{rest: pattern}, 0
	for t.rest != "" {
		switch r := t.next(); {
		case string(r) == escape:
			if r = t.next(); !strings.ContainsRune(`[]()|^-+*_%?{}`+escape, r) {
				return "", fmt.Errorf("%s must come before a special character or itself", escape)
			}
			fmt.Fprintf(&t.out, `\Q%c\E`, r)
		case r == '_' && depth == 0:
			t.out.WriteByte('.')
		case r == '%' && depth == 0:
			t.out.WriteString("(?s:.*)")
		case r == '\\', r == '$':
			t.out.WriteString(`\` + string(r))
		default:
			if r == '[' {
				depth++
			} else if r == ']' && depth > 0 {
				depth--
			}
			t.out.WriteRune(r)
		}
	}
	return `\A(?:` + similarClasses.Replace(t.out.String()) + `)\z`, nil
}
