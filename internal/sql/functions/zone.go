package functions

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
)

// sessionZones lets an expression name its zone in a literal, so that equal calls compare equal.
var sessionZones sync.Map // from string to *time.Location

func (ctx Context) location() *time.Location {
	if ctx.Zone == nil {
		return time.UTC
	}
	return ctx.Zone
}

// zoneLiteral returns the argument from which zoneOf finds the session's zone.
func (ctx Context) zoneLiteral() Value {
	name := ctx.location().String() + time.Unix(0, 0).In(ctx.location()).Format(" Z07:00:00")
	sessionZones.LoadOrStore(name, ctx.location())
	return stringOf(name)
}

// zoneOf returns the zone that a call's last argument names.
func zoneOf(call *scalar.Expr) *timeZone {
	location, _ := sessionZones.Load(call.Args[len(call.Args)-1].Value.Text)
	return &timeZone{location: location.(*time.Location)}
}

// timeZone finds offsets from UTC, and remembers the span of the last. All numbers are seconds.
type timeZone struct {
	location         *time.Location
	from, to, offset int64
}

func (z *timeZone) offsetAt(instant int64) int64 {
	if instant < z.from || instant >= z.to {
		t := time.Unix(instant, 0).In(z.location)
		_, offset := t.Zone()
		z.from, z.to, z.offset = math.MinInt64, math.MaxInt64, int64(offset)
		start, end := t.ZoneBounds()
		if !start.IsZero() {
			z.from = start.Unix()
		}
		if !end.IsZero() {
			z.to = end.Unix()
		}
	}
	return z.offset
}

// offsetOfLocal is offsetAt for a wall-clock reading. One that is skipped or repeated has the offset before the change.
func (z *timeZone) offsetOfLocal(local int64) int64 {
	before := z.offsetAt(local - convert.SecondsPerDay)
	if after := z.offsetAt(local - before); after != before && z.offsetAt(local-after) == after {
		return after
	}
	return before
}

// shortZones are the abbreviations that Java knows beyond the zone database.
var shortZones = map[string]string{
	"PST": "America/Los_Angeles", "CST": "America/Chicago", "AST": "America/Anchorage", "JST": "Asia/Tokyo", "CTT": "Asia/Shanghai",
	"IST": "Asia/Kolkata", "ECT": "Europe/Paris", "AET": "Australia/Sydney", "BET": "America/Sao_Paulo", "NST": "Pacific/Auckland", //nolint:misspell // It is a zone.
}

// LoadZone returns the zone with a name such as Europe/Oslo, PST, GMT+05:30 or -08:00.
func LoadZone(name string) (*time.Location, error) {
	s := timeScanner{text: []byte(strings.TrimPrefix(strings.TrimPrefix(name, "GMT"), "UTC"))}
	if len(s.text) == 0 && name != "" {
		return time.UTC, nil
	}
	if offset := s.zoneOffset(); s.done() {
		return time.FixedZone(name, int(offset)), nil
	}
	if long, found := shortZones[name]; found {
		name = long
	}
	location, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("there is no time zone %q; write it like Europe/Oslo or GMT+01:00", name)
	}
	return location, nil
}

// zoneOffset reads Z, or a sign, hours and optionally minutes, as seconds.
func (s *timeScanner) zoneOffset() int64 {
	if s.skip('Z') {
		return 0
	}
	sign := int64(-1)
	if !s.skip('-') {
		s.expect('+')
		sign = 1
	}
	minutes := 60 * s.field(0, 18)
	if s.skip(':') || len(s.text) > 0 && s.text[0]-'0' <= 9 {
		minutes += s.field(0, 59)
	}
	return sign * 60 * minutes
}

// zoneCache finds the zones that rows name.
type zoneCache map[string]*timeZone

// find returns nil for an unknown name.
func (c zoneCache) find(name []byte) *timeZone {
	const mostZones = 1 << 10
	zone, found := c[string(name)]
	if !found {
		if location, err := LoadZone(string(name)); err == nil {
			zone = &timeZone{location: location}
		}
		if len(c) == mostZones {
			clear(c)
		}
		c[string(name)] = zone
	}
	return zone
}

func defineShift(name string, sign int64, offset func(*timeZone, int64) int64) eval.Extension {
	return eval.Define(name, 0, func(call *scalar.Expr) eval.Kernel {
		zone, units := zoneOf(call), call.Type.UnitsPerSecond()
		return eval.Total(func(x int64) int64 {
			seconds, _ := convert.FloorDiv(x, units)
			return x + sign*offset(zone, seconds)*units
		}).WithLiterals(1)
	})
}

var (
	toLocalKernel   = defineShift("to_local", 1, (*timeZone).offsetAt)
	toInstantKernel = defineShift("to_instant", -1, (*timeZone).offsetOfLocal)
)

// local returns a TIMESTAMP_LTZ as the session's wall clock reads it, and any other value as it is.
func (ctx Context) local(v Value) Value {
	if v.Type.Kind != types.TimestampLTZ {
		return v
	}
	return ctx.shift(toLocalKernel, v, types.Timestamp)
}

// instant is the inverse of local, for a TIMESTAMP.
func (ctx Context) instant(v Value) Value { return ctx.shift(toInstantKernel, v, types.TimestampLTZ) }

func (ctx Context) shift(f eval.Extension, v Value, to types.Kind) Value {
	if ctx.location() == time.UTC {
		return typed(v.Expr, to.Of(v.Type.Precision))
	}
	return extend(f, to.Of(v.Type.Precision), v, ctx.zoneLiteral())
}
