package binder

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/operators/pattern"
)

var skips = map[string]pattern.Skip{
	"TO NEXT ROW": pattern.SkipToNext, "PAST LAST ROW": pattern.SkipPastLast, "TO FIRST": pattern.SkipToFirst, "TO LAST": pattern.SkipToLast,
}

// rowPattern binds the clauses that shape the automaton, and refuses what Flink does.
func (b *Binder) rowPattern(m *syntax.Match) pattern.Pattern {
	p := pattern.Pattern{
		Steps: b.patternSteps(m.Pattern), Skip: skips[m.Skip], SkipTo: m.SkipTo.Name, MustSkip: true,
		Limit: b.ctx.MatchLimit, LimitOption: "SET '" + functions.MatchLimitKey + "'",
	}
	switch {
	case m.AllRows:
		b.failf(m, "ALL ROWS PER MATCH is not supported; use ONE ROW PER MATCH")
	case len(m.Subsets) > 0:
		b.failf(m.Subsets[0].Name, "SUBSET is not supported")
	case p.Steps[len(p.Steps)-1].Greedy:
		b.failf(m.Pattern, "a pattern cannot end in a greedy quantifier; make it reluctant with ?, or add a variable for the row that ends the run")
	case !slices.ContainsFunc(p.Steps, func(s pattern.Step) bool { return !s.Optional }):
		b.failf(m.Pattern, "this pattern can match no rows at all; it needs a variable that is not optional")
	}
	if m.Within != nil {
		v := b.value(m.Within, &scope{clause: "WITHIN"})
		n, ok := v.Constant()
		if !ok || !n.Valid || v.Type.Kind != types.DayTime || n.Int.Hi < 0 {
			b.failf(m.Within, "WITHIN takes a constant interval of days to seconds that is not negative")
		}
		p.Within = time.Duration(n.Int.Lo).Milliseconds()
	}
	b.check(m.Pattern, p.Check())
	return p
}

func (b *Binder) patternSteps(p *syntax.Pattern) []pattern.Step {
	switch p.Kind {
	case syntax.PatternVariable:
		return []pattern.Step{{Name: p.Variable.Name}}
	case syntax.PatternSequence:
		return slices.Concat(mapSlice(p.Parts, b.patternSteps)...)
	case syntax.PatternRepeat:
		return []pattern.Step{b.repeatedStep(p)}
	}
	b.failf(p, "a pattern is a sequence of variables; alternatives, PERMUTE and exclusions are not supported")
	return nil
}

func (b *Binder) repeatedStep(p *syntax.Pattern) pattern.Step {
	optional := p.Min == 0 && p.Max == 1
	switch {
	case p.Parts[0].Kind != syntax.PatternVariable:
		b.failf(p, "a quantifier applies to one variable; groups are not supported")
	case optional && p.Reluctant:
		b.failf(p, "the reluctant quantifier ?? is not supported; use ?")
	case p.Min == 0 && !optional && p.Max != pattern.Unbounded:
		b.failf(p, "a quantifier with a maximum other than 1 needs a minimum of at least 1")
	}
	return pattern.Step{
		Name: p.Parts[0].Variable.Name, Min: p.Min, Max: p.Max, Optional: p.Min == 0,
		Greedy: !p.Reluctant && !optional && p.Min != p.Max,
	}
}
