package binder

import (
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/sql/syntax"
)

// ttlHint is one pair of a STATE_TTL hint.
type ttlHint struct {
	syntax.Option
	ttl  time.Duration
	used bool
}

// withHints makes the hints of a streaming SELECT the current ones, until the function that it returns is called.
func (b *Binder) withHints(sel *syntax.Select) (done func()) {
	outer := b.ttls
	b.ttls = nil
	for _, hint := range sel.Hints {
		switch {
		case !b.ctx.Streaming:
		case hint.Name == "STATE_TTL":
			b.readTTLs(hint)
		case hint.Name == "LOOKUP":
			b.readLookup(hint)
		}
	}
	return func() {
		for _, hint := range b.ttls {
			if !hint.used {
				b.failf(hint, "the hint STATE_TTL names %s, which is not the name or alias of a side of a join, or of the table of a GROUP BY, in this SELECT", syntax.Quote(hint.Key))
			}
		}
		b.ttls = outer
	}
}

func (b *Binder) readTTLs(hint syntax.Hint) {
	if len(hint.Args) > 0 || len(hint.Options) == 0 {
		b.failf(hint, "the hint STATE_TTL takes pairs such as 'orders' = '1 d'")
	}
	for _, pair := range hint.Options {
		o := connector.NewOptions(map[string]string{pair.Key: pair.Value})
		b.ttls = append(b.ttls, &ttlHint{Option: pair, ttl: o.Duration(pair.Key, 0)})
		_, _, err := o.Check()
		b.check(pair, err)
	}
}

// readLookup refuses the options that would change results. The others only tune Flink.
func (b *Binder) readLookup(hint syntax.Hint) {
	if i := slices.IndexFunc(hint.Options, func(o syntax.Option) bool { return strings.HasPrefix(o.Key, "retry-") }); i >= 0 {
		b.failf(hint.Options[i], "the option '%s' of the hint LOOKUP is not supported: a key that has no row is not looked up again", hint.Options[i].Key)
	}
	if b.Notice != nil {
		b.Notice("the hint LOOKUP has no effect in Millrace")
	}
}

// ttlOf returns what the current hints say of the state that is kept for a table, or nil.
func (b *Binder) ttlOf(e syntax.TableExpr) (ttl *time.Duration) {
	var names []string
	if aliased, ok := e.(*syntax.Aliased); ok {
		names, e = append(names, aliased.Alias.Name), aliased.Table
	}
	if table, ok := e.(*syntax.TableName); ok {
		names = append(names, table.Path[len(table.Path)-1].Name, table.Path.String())
	}
	for _, hint := range slices.Backward(b.ttls) { // the first wins
		if slices.Contains(names, hint.Key) {
			hint.used, ttl = true, &hint.ttl
		}
	}
	return ttl
}

// hintJoin gives the join that was just bound the TTLs of its sides.
func (b *Binder) hintJoin(j *syntax.Join, joined *rel) {
	ttls := [2]*time.Duration{b.ttlOf(j.Left), b.ttlOf(j.Right)}
	if ttls[0] == nil && ttls[1] == nil {
		return
	}
	op, ok := joined.op.(joinOp)
	if !ok {
		b.failf(j, "the hint STATE_TTL is not supported for this kind of join")
	}
	if op.ttls = ttls; j.Kind == syntax.RightJoin {
		slices.Reverse(op.ttls[:])
	}
	joined.op = op
}
