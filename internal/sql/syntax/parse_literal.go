package syntax

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// literal reads a literal, or returns nil if none comes next.
func (p *parser) literal() Expr {
	pos, key := p.pos(), p.token.key
	switch {
	case p.token.kind == numberToken:
		return p.number(pos, "")
	case key == "X'":
		bytes, err := hex.DecodeString(p.joinedStrings())
		if err != nil {
			p.fail(pos, "a binary literal needs pairs of hexadecimal digits")
		}
		return &Literal{pos, BinaryLiteral, string(bytes)}
	case p.token.kind == stringToken:
		return &Literal{pos, StringLiteral, p.stringValue()}
	}
	switch key {
	case "NULL":
		return &Literal{pos, NullLiteral, p.advance().key}
	case "TRUE", "FALSE", "UNKNOWN":
		return &Literal{pos, BooleanLiteral, p.advance().key}
	case "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ":
		if p.accept("TIMESTAMP WITH LOCAL TIME ZONE") {
			return &Literal{pos, TimestampLTZLiteral, p.stringValue()}
		}
		if p.peek(1).kind == stringToken {
			p.advance()
			return &Literal{pos, LiteralKind(key), p.stringValue()}
		}
	case "INTERVAL":
		next := p.peek(1)
		signed := (next.key == "-" || next.key == "+") &&
			(p.peek(2).kind == stringToken || isTimeUnit(p.peek(3).key))
		if signed || next.kind == stringToken || next.kind == numberToken || next.key == "(" ||
			next.isName() && isTimeUnit(p.peek(2).key) {
			return p.interval()
		}
	}
	return nil
}

func (p *parser) number(pos Pos, sign string) Expr {
	text, kind := p.advance().text, IntegerLiteral
	if strings.ContainsAny(text, "eE") {
		kind = DoubleLiteral
	} else if strings.Contains(text, ".") {
		kind = DecimalLiteral
	}
	if p.token.kind == wordToken && p.pos() == p.previous.End && !reserved[p.token.key] {
		p.fail(pos, "a number runs into %.40q; put a space between them, or the whole name in back quotes", p.token.text)
	}
	return &Literal{pos, kind, sign + text}
}

// joinedStrings reads a string and the parts that continue it on later lines.
func (p *parser) joinedStrings() string {
	parts := []string{p.advance().text}
	for p.token.kind == stringToken && p.token.key == "" {
		if !strings.Contains(p.lexer.source[p.previous.End:p.pos()], "\n") {
			p.fail(p.pos(), "two strings in a row; join them with ||, or write a quote inside a string as ''")
		}
		parts = append(parts, p.advance().text)
	}
	return strings.Join(parts, "")
}

func (p *parser) stringValue() string {
	pos, prefix := p.pos(), p.token.key
	if p.token.kind != stringToken || prefix == "X'" {
		p.expected("a string in single quotes")
	}
	text, ok := p.joinedStrings(), true
	switch prefix {
	case "U&'":
		escape := `\`
		if p.accept("UESCAPE") {
			if escape = p.token.text; p.token.kind != stringToken || utf8.RuneCountInString(escape) != 1 {
				p.expected("one character in single quotes")
			}
			p.advance()
		}
		text, ok = unescapeUnicode(text, escape)
	case "E'":
		text, ok = unescapeC(text)
	}
	if !ok {
		p.fail(pos, "this string has a malformed escape sequence")
	}
	if !utf8.ValidString(text) {
		p.fail(pos, "this string is not valid UTF-8; write bytes as X'...'")
	}
	return text
}

// unescapeUnicode decodes \XXXX and \+XXXXXX, and joins surrogate pairs.
func unescapeUnicode(text, escape string) (string, bool) {
	var units []uint16
	for {
		plain, rest, found := strings.Cut(text, escape)
		if units = append(units, utf16.Encode([]rune(plain))...); !found {
			return string(utf16.Decode(units)), true
		}
		if text, found = strings.CutPrefix(rest, escape); found {
			units = append(units, utf16.Encode([]rune(escape))...)
			continue
		}
		digits := 4
		if text, found = strings.CutPrefix(rest, "+"); found {
			digits = 6
		}
		code, err := strconv.ParseUint(text[:min(digits, len(text))], 16, 32)
		if err != nil || len(text) < digits || code > utf8.MaxRune {
			return "", false
		}
		if text = text[digits:]; code <= 0xFFFF {
			units = append(units, uint16(code))
		} else {
			units = utf16.AppendRune(units, rune(code))
		}
	}
}

// unescapeC decodes the backslash escapes of E'...'.
func unescapeC(text string) (string, bool) {
	var out strings.Builder
	for text != "" {
		if len(text) > 1 && text[0] == '\\' && !strings.Contains(`bfnrtuUx01234567\`, text[1:2]) {
			text = text[1:]
		}
		r, _, rest, err := strconv.UnquoteChar(text, 0)
		if err != nil {
			return "", false
		}
		out.WriteRune(r)
		text = rest
	}
	return out.String(), true
}

func (p *parser) interval() Expr {
	pos := p.advance().Start
	i := &Interval{Pos: pos, Negative: p.acceptAny("-", "+") == "-", Text: "1"}
	var result Expr = i
	quoted := p.token.kind == stringToken
	switch p.token.kind {
	case stringToken:
		i.Text = p.stringValue()
	case numberToken:
		i.Text = p.advance().text
	default:
		result = call(pos, "*", p.operators(precSign), i)
	}
	i.IntervalRange = p.intervalRange()
	allowed := i.Precision
	if allowed < 0 {
		allowed = 2
	}
	leading := strings.TrimLeft(i.Text, " +-0")
	if digits := len(leading) - len(strings.TrimLeft(leading, "0123456789")); quoted && digits > allowed {
		p.fail(pos, "this interval has %d digits, and its unit allows %d; write %s(%d)", digits, allowed, i.From, digits)
	}
	return result
}

var (
	timeUnits = strings.Fields(`YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND MICROSECOND
		NANOSECOND MILLENNIUM CENTURY DECADE EPOCH DOW DOY ISODOW ISOYEAR`)
	unitSynonyms   = map[string]string{"DAYOFWEEK": "DOW", "DAYOFYEAR": "DOY", "FRAC_SECOND": "NANOSECOND"}
	intervalRanges = setOf("YEAR-MONTH DAY-HOUR DAY-MINUTE DAY-SECOND HOUR-MINUTE HOUR-SECOND MINUTE-SECOND")
)

// canonicalUnit returns the unit that an upper-case word names, or "".
func canonicalUnit(word string) string {
	word = strings.TrimSuffix(strings.TrimPrefix(word, "SQL_TSI_"), "S")
	for _, unit := range timeUnits {
		if unit == word {
			return unit
		}
	}
	return unitSynonyms[word]
}

func isTimeUnit(word string) bool { return canonicalUnit(word) != "" }

func (p *parser) timeUnit() *Symbol {
	unit := canonicalUnit(p.token.key)
	if unit == "" {
		p.tried = append(p.tried, timeUnits...)
		p.expected("a unit of time, such as DAY")
	}
	return &Symbol{p.advance().Start, unit}
}

func (p *parser) intervalRange() IntervalRange {
	unit := p.timeUnit()
	r := IntervalRange{unit.Name, unit.Name, -1, -1}
	if p.accept("(") {
		if r.Precision = p.integer(); r.From == "SECOND" && p.accept(",") {
			r.Fraction = p.integer()
		}
		p.expect(")")
	}
	if p.accept("TO") {
		if r.To = p.timeUnit().Name; !intervalRanges[r.From+"-"+r.To] {
			p.fail(unit.Pos, "there is no interval %s TO %s", r.From, r.To)
		}
		if r.To == "SECOND" && p.is("(") {
			r.Fraction = parenthesized(p, p.integer)
		}
	}
	return r
}
