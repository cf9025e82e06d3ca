package rowtype

import (
	"cmp"
	"reflect"
	"strconv"
	"strings"

	"github.com/millrace/millrace/vector"
)

// isLeftOut reports whether a field's tags keep it from being a column. Ours overrules the json tag,
// which must count because it is what keeps a secret out of what a program writes.
func isLeftOut(tag reflect.StructTag) bool {
	return cmp.Or(tag.Get("millrace"), tag.Get("json")) == "-"
}

// jsonName returns the name in a field's json tag, if it has one.
func jsonName(tag reflect.StructTag) string {
	value := tag.Get("json")
	if value == "-" {
		return ""
	}
	name, _, _ := strings.Cut(value, ",")
	return name
}

// applyOption sets the column's type from what follows the name in a tag.
func (c *codec) applyOption(option string) error {
	if option == "" {
		return nil
	}
	t, ok := parseOption(strings.ReplaceAll(option, " ", ""))
	switch {
	case !ok:
		return c.errorf("bad tag option %q; use one of date, time, timestamp, timestamp(p) or instant(p) with p up to 9, "+
			"or decimal(p,s) with p from 1 to 38 and s up to p", option)
	case t.Kind == vector.Decimal:
		if c.form != formDecimal {
			return c.errorf("the tag option %q needs a vector.Dec, not %s", option, c.goType)
		}
	case t.Kind == vector.Time && c.goType == durationType:
		c.form = formClock
	case c.form != formTime:
		return c.errorf("the tag option %q needs a time.Time, not %s", option, c.goType)
	}
	c.column.Type = t
	return nil
}

var optionKinds = map[string]vector.Kind{
	"date": vector.Date, "time": vector.Time, "timestamp": vector.Timestamp, "instant": vector.Instant, "decimal": vector.Decimal,
}

func parseOption(option string) (vector.Type, bool) {
	name, list, hasList := strings.Cut(option, "(")
	kind, ok := optionKinds[name]
	if !ok || !hasList {
		return kind.Type(), ok && kind != vector.Decimal
	}
	list, closed := strings.CutSuffix(list, ")")
	first, second, hasSecond := strings.Cut(list, ",")
	precision, err := strconv.ParseUint(first, 10, 8)
	t := vector.Type{Kind: kind, Precision: uint8(precision)}
	switch {
	case err != nil || !closed:
		return t, false
	case kind == vector.Decimal:
		scale, err := strconv.ParseUint(second, 10, 8)
		t.Scale = uint8(scale)
		return t, err == nil && 1 <= precision && precision <= vector.MaxPrecision && scale <= precision
	}
	return t, !hasSecond && precision <= 9 && (kind == vector.Timestamp || kind == vector.Instant)
}
