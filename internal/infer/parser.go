package infer

import (
	"errors"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// ErrChanged is the error for a value that an inferred type would round or shorten.
var ErrChanged = errors.New("the type would change the value")

// Parser parses the values of one column. It belongs to one goroutine.
type Parser struct {
	t        vector.Type
	spelling Spelling
	exact    bool
	parse    convert.ParseFunc
	scratch  []byte
}

// NewParser returns the parser of a type that convert.Parser knows, or nil. An
// exact one, for an inferred type, refuses what [Column] would not have given that type.
func NewParser(t vector.Type, spelling Spelling, exact bool) *Parser {
	parse := convert.Parser(t)
	if parse == nil {
		return nil
	}
	return &Parser{t: t, spelling: spelling, exact: exact, parse: parse}
}

// Parse is a convert.ParseFunc. The text has been trimmed.
func (p *Parser) Parse(data []byte, row int, text []byte) (err error) {
	switch kind := p.t.Kind; {
	case isNumeric(kind):
		return p.number(data, row, text)
	case kind == vector.Bool && p.exact && !isAnyOf(text, "true", "false"):
		return convert.ErrSyntax
	case !hasDate(kind) && kind != vector.Time:
		return p.parse(data, row, text)
	}
	if p.parse(data, row, text) != nil {
		if p.t.Kind == vector.Time {
			p.scratch = appendClock(p.scratch[:0], text)
		} else if p.scratch, _, err = p.spelling.date(p.scratch[:0], text); err != nil {
			return err
		}
		text = p.scratch
		err = p.parse(data, row, text)
	}
	if err == nil && p.exact {
		if digits, zoned := clockShape(text); digits > int(p.t.Precision) || zoned != (p.t.Kind == vector.Instant) {
			return ErrChanged
		}
	}
	return err
}

func (p *Parser) number(data []byte, row int, text []byte) error {
	plain, n, err := p.spelling.number(p.scratch[:0], text)
	p.scratch = plain
	switch kind := p.t.Kind; {
	case err != nil && kind.IsFloat() && isFloatWord(text):
		plain = text
	case err != nil:
		return err
	case !p.exact:
	case n.padded, kind.IsFloat() && !FitsFloat(plain), kind == vector.Decimal && (n.exponent || n.scale > int(p.t.Scale)):
		return ErrChanged
	}
	return p.parse(data, row, plain)
}
