package syntax

import (
	"fmt"
	"strings"
)

// Walk calls visit for e and then, if that returns true, for the expressions in
// it, those of a call's FILTER, WITHIN GROUP and OVER too. It enters no query.
// A nil e is not visited.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	walkAll := func(exprs []Expr, order []OrderItem) {
		for _, e := range exprs {
			Walk(e, visit)
		}
		for _, item := range order {
			Walk(item.Expr, visit)
		}
	}
	switch e := e.(type) {
	case *NamedArg:
		Walk(e.Value, visit)
	case *TableArg:
		walkAll(e.PartitionBy, e.OrderBy)
	case *Call:
		walkAll(e.Args, e.WithinGroup)
		Walk(e.Filter, visit)
		if w := e.Over; w != nil {
			walkAll(w.PartitionBy, w.OrderBy)
			if w.Frame != nil {
				walkAll([]Expr{w.Frame.Start.Offset, w.Frame.End.Offset}, nil)
			}
		}
	}
}

// String joins the names with dots, without quotes.
func (p Path) String() string {
	names := make([]string, len(p))
	for i, ident := range p {
		names[i] = ident.Name
	}
	return strings.Join(names, ".")
}

// Quote returns name in back quotes.
func Quote(name string) string { return quote(name, "`") }

func quote(text, mark string) string { return mark + strings.ReplaceAll(text, mark, mark+mark) + mark }

// String returns a canonical form of e, with every call written NAME(arguments).
// It is not SQL. Expressions with equal strings mean the same in the same scope;
// spacing, quoting, parentheses and the case of keywords make no difference,
// except that a subquery is compared token by token. Names are not resolved.
func String(e Expr) string {
	var w printer
	w.expr(e)
	return w.String()
}

type printer struct{ strings.Builder }

func (w *printer) put(parts ...string) {
	for _, part := range parts {
		w.WriteString(part)
	}
}

// printList prints items with commas between open and end, or nothing if it has none.
func printList[T any](w *printer, open string, items []T, end string, item func(T)) {
	for _, it := range items {
		w.put(open)
		item(it)
		open = ", "
	}
	if len(items) > 0 {
		w.put(end)
	}
}

func (w *printer) expr(e Expr) {
	switch e := e.(type) {
	case *Name:
		for i, ident := range e.Path {
			w.put("."[:min(i, 1)], Quote(ident.Name))
		}
	case *Star:
		for _, ident := range e.Qualifier {
			w.put(Quote(ident.Name), ".")
		}
		w.put("*")
	case *Literal:
		switch e.Kind {
		case NullLiteral, BooleanLiteral, IntegerLiteral, DecimalLiteral, DoubleLiteral:
			w.put(strings.ToUpper(e.Text))
		case StringLiteral:
			w.put(quote(e.Text, "'"))
		case BinaryLiteral:
			w.put(fmt.Sprintf("X'%X'", e.Text))
		default:
			w.put(string(e.Kind), " ", quote(e.Text, "'"))
		}
	case *Interval:
		if w.put("INTERVAL "); e.Negative {
			w.put("-")
		}
		w.put(quote(e.Text, "'"))
		w.intervalRange(e.IntervalRange)
	case *Param:
		w.put(fmt.Sprint("?", e.Index))
	case *Symbol:
		w.put("<", e.Name, ">")
	case *Type:
		w.dataType(e)
	case *NamedArg:
		w.put(Quote(e.Name.Name), " => ")
		w.expr(e.Value)
	case *Subquery:
		w.tokens(e.Text, e.Pos)
	case *TableArg:
		w.tokens(e.Text, e.Pos)
	case *Call:
		w.call(e)
	}
}

func (w *printer) intervalRange(r IntervalRange) {
	if w.put(" ", r.From); r.Precision >= 0 {
		w.put(fmt.Sprintf("(%d)", r.Precision))
	}
	if r.To != r.From || r.Fraction >= 0 {
		w.put(" TO ", r.To)
	}
	if r.Fraction >= 0 {
		w.put(fmt.Sprintf("(%d)", r.Fraction))
	}
}

func (w *printer) dataType(t *Type) {
	if w.put(t.Name); t.Name == "INTERVAL" {
		w.intervalRange(t.Interval)
	}
	printList(w, "(", t.Params, ")", func(n int) { w.put(fmt.Sprint(n)) })
	printList(w, "<", t.Fields, ">", func(f Field) {
		if f.Name.Name != "" {
			w.put(Quote(f.Name.Name), " ")
		}
		w.dataType(f.Type)
	})
	if t.NotNull {
		w.put(" NOT NULL")
	}
}

// tokens prints the text found at pos. Only reserved words are sure not to be
// names, so only they are folded; each parameter is told apart by its place.
func (w *printer) tokens(text string, pos Pos) {
	l, separator := lexer{source: text}, "("
	for t := l.next(); t.kind != endToken; t = l.next() {
		w.put(separator, t.hint.Text(text))
		switch separator = " "; {
		case reserved[t.key]:
			w.put(t.key)
		case t.key == "?":
			w.put(fmt.Sprint("?@", pos+t.Start))
		default:
			w.put(t.Text(text))
		}
	}
	w.put(")")
}

func (w *printer) call(c *Call) {
	if w.put(c.Name, "("); c.Distinct {
		w.put("DISTINCT ")
	}
	printList(w, "", c.Args, "", w.expr)
	if w.put(")"); c.IgnoreNulls {
		w.put(" IGNORE NULLS")
	}
	printList(w, " WITHIN GROUP(", c.WithinGroup, ")", w.orderItem)
	if c.Filter != nil {
		printList(w, " FILTER(", []Expr{c.Filter}, ")", w.expr)
	}
	if c.Over == nil {
		return
	}
	if w.put(" OVER("); c.Over.Base.Name != "" {
		w.put(Quote(c.Over.Base.Name))
	}
	printList(w, "PARTITION(", c.Over.PartitionBy, ")", w.expr)
	printList(w, "ORDER(", c.Over.OrderBy, ")", w.orderItem)
	if f := c.Over.Frame; f != nil {
		unit := "RANGE("
		if f.Rows {
			unit = "ROWS("
		}
		printList(w, unit, []Bound{f.Start, f.End}, ")", func(b Bound) {
			w.expr(b.Offset)
			w.put(boundWords[b.Kind])
		})
	}
	w.put(")")
}

var boundWords = [...]string{"UNBOUNDED PRECEDING", " PRECEDING", "CURRENT ROW", " FOLLOWING", "UNBOUNDED FOLLOWING"}

func (w *printer) orderItem(item OrderItem) {
	if w.expr(item.Expr); item.Descending {
		w.put(" DESC")
	}
	if item.Nulls != "" {
		w.put(" NULLS ", item.Nulls)
	}
}
