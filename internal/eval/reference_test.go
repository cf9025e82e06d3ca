package eval_test

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// reference evaluates bound trees for one row, on exact fractions. It remembers a failure and goes on.
type reference struct {
	row []vector.Value
	err error
}

func (r *reference) fail(t vector.Type) vector.Value {
	r.err = errors.New("the reference fails")
	return vector.Value{Type: t}
}

func power(n int) *big.Rat {
	p, _ := new(big.Rat).SetString("1e" + strconv.Itoa(n))
	return p
}

func exact(v vector.Value) *big.Rat {
	return new(big.Rat).Mul(new(big.Rat).SetInt(v.Int.Big()), power(-int(v.Type.Scale)))
}

func whole(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(x.Num(), x.Denom())) }

func roundTo(x *big.Rat, digits int) *big.Rat {
	n, _ := new(big.Rat).SetString(new(big.Rat).Mul(x, power(digits)).FloatString(0))
	return n.Mul(n, power(-digits))
}

func (r *reference) number(t vector.Type, x *big.Rat) vector.Value {
	if t.Kind.IsFloat() {
		f, _ := x.Float64()
		return float(t, f)
	}
	n := whole(x).Num()
	bits := 8 * t.Width()
	fits := n.Sign() >= 0 && n.BitLen() <= bits
	switch {
	case t.Kind == vector.Decimal:
		n = roundTo(new(big.Rat).Mul(x, power(int(t.Scale))), 0).Num()
		fits = n.CmpAbs(power(int(t.Precision)).Num()) < 0
	case t.Kind.IsSigned():
		fits = n.BitLen() < bits || n.Sign() < 0 && new(big.Int).Not(n).BitLen() < bits
	}
	if !fits {
		return r.fail(t)
	}
	lo := new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64))
	return vector.Value{Type: t, Valid: true, Int: vector.Int128{Lo: lo.Uint64(), Hi: new(big.Int).Rsh(n, 64).Int64()}}
}

func float(t vector.Type, f float64) vector.Value {
	if t.Kind == vector.Float32 {
		f = float64(float32(f))
	}
	return vector.Value{Type: t, Valid: true, Float: f}
}

func truth(b bool) vector.Value {
	v := vector.Value{Type: vector.Bool.Type(), Valid: true}
	if b {
		v.Int.Lo = 1
	}
	return v
}

func str(s string) vector.Value {
	return vector.Value{Type: vector.String.Type(), Valid: true, Text: s}
}

func order(a, b vector.Value) int {
	if a.Valid && b.Valid && a.Type.Kind == vector.Decimal {
		return exact(a).Cmp(exact(b))
	}
	return a.Compare(b)
}

// holds evaluates a condition that selects rows, for which NULL is as good as false.
func (r *reference) holds(e *scalar.Expr) bool {
	switch {
	case e.IsCall("and"):
		return !slices.ContainsFunc(e.Args, func(arg *scalar.Expr) bool { return !r.holds(arg) })
	case e.IsCall("or"):
		return slices.ContainsFunc(e.Args, r.holds)
	}
	v := r.eval(e)
	return v.Valid && v.Int.Lo == 1
}

func (r *reference) eval(e *scalar.Expr) vector.Value {
	null := vector.Value{Type: e.Type}
	switch {
	case e.Op == scalar.Column:
		return r.row[e.Index]
	case e.Op == scalar.Literal:
		return e.Value
	case e.IsCall("and"), e.IsCall("or"):
		result := truth(e.Name == "and")
		for _, arg := range e.Args {
			if v := r.eval(arg); !v.Valid {
				result = null
			} else if (v.Int.Lo == 1) == (e.Name == "or") {
				return v
			}
		}
		return result
	case e.IsCall("case"):
		args := e.Args
		for ; len(args) > 1; args = args[2:] {
			if r.holds(args[0]) {
				return r.eval(args[1])
			}
		}
		return r.eval(args[0])
	case e.IsCall("coalesce"):
		for _, arg := range e.Args {
			if v := r.eval(arg); v.Valid {
				return v
			}
		}
		return null
	}
	var args []vector.Value
	for _, arg := range e.Args {
		args = append(args, r.eval(arg))
	}
	switch {
	case e.IsCall("is_null"), e.IsCall("is_not_null"):
		return truth(args[0].Valid == e.IsCall("is_not_null"))
	case e.IsCall("is_distinct_from"):
		return truth(order(args[0], args[1]) != 0)
	case slices.ContainsFunc(args, func(v vector.Value) bool { return !v.Valid }):
		return null
	case e.Op == scalar.Cast:
		return r.cast(e.Name, args[0], e.Type)
	}
	return r.call(e.Name, e.Type, args)
}

func (r *reference) cast(name string, v vector.Value, t vector.Type) vector.Value {
	switch {
	case !v.Valid:
		return vector.Value{Type: t}
	case t.Kind.IsNested():
		result := vector.Value{Type: t, Valid: true}
		for i, item := range v.Items {
			result.Items = append(result.Items, r.cast(name, item, t.Fields[min(i, len(t.Fields)-1)].Type))
		}
		return result
	case name == "try_cast":
		return new(reference).cast("cast", v, t)
	case t.Kind == vector.String:
		return str(v.String())
	case v.Type.Equal(t):
		return v
	case !v.Type.Kind.IsFloat():
		return r.number(t, exact(v))
	case t.Kind.IsFloat():
		if result := float(t, v.Float); !math.IsInf(result.Float, 0) || math.IsInf(v.Float, 0) {
			return result
		}
	case math.IsNaN(v.Float) || math.IsInf(v.Float, 0):
	case t.Kind == vector.Decimal:
		x, _ := new(big.Rat).SetString(v.String())
		return r.number(t, x)
	default:
		return r.number(t, new(big.Rat).SetFloat64(v.Float))
	}
	return r.fail(t)
}

func (r *reference) call(name string, t vector.Type, args []vector.Value) vector.Value {
	a, b := args[0], args[len(args)-1]
	count := func(n int) vector.Value { return r.number(t, big.NewRat(int64(n), 1)) }
	switch name {
	case "=", "<>", "<", "<=", ">", ">=":
		return truth(strings.Contains(name, [...]string{"<", "=", ">"}[order(a, b)+1]))
	case "not":
		return truth(a.Int.Lo == 0)
	case "in":
		return truth(slices.ContainsFunc(args[1:], func(item vector.Value) bool { return order(a, item) == 0 }))
	case "like":
		pattern := strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(args[1].Text))
		return truth(regexp.MustCompile("^" + pattern + "$").MatchString(a.Text))
	case "upper":
		return str(strings.ToUpper(a.Text))
	case "concat":
		return str(a.Text + b.Text)
	case "length":
		return count(len([]rune(a.Text)) + len(a.Items))
	case "substring":
		runes := []rune(a.Text)
		runes = runes[min(len(runes), int(args[1].Int.Lo)-1):]
		return str(string(runes[:min(len(runes), int(b.Int.Lo))]))
	case "split":
		list := vector.Value{Type: t, Valid: true}
		for _, part := range strings.Split(a.Text, b.Text) {
			if a.Text != "" {
				list.Items = append(list.Items, str(part))
			}
		}
		return list
	case "field":
		i, _ := a.Type.Fields.Find(b.Text)
		return a.Items[i]
	case "at":
		for i, item := range a.Items {
			if a.Type.Kind == vector.List && int64(i+1) == int64(b.Int.Lo) {
				return item
			} else if a.Type.Kind == vector.Map && item.Items[0].Compare(b) == 0 {
				return item.Items[1]
			}
		}
		return vector.Value{Type: t}
	case "year":
		return count(time.Unix(int64(a.Int.Lo)*86400, 0).UTC().Year())
	}
	if t.Kind.IsFloat() {
		x, y := a.Float, b.Float
		return float(t, map[string]float64{
			"+": x + y, "-": x - y, "*": x * y, "/": x / y, "%": math.Mod(x, y), "neg": -x, "abs": math.Abs(x), "floor": math.Floor(x), "ceil": math.Ceil(x),
		}[name])
	}
	return r.arithmetic(name, t, exact(a), exact(b))
}

func (r *reference) arithmetic(name string, t vector.Type, x, y *big.Rat) vector.Value {
	z := new(big.Rat)
	if (name == "/" || name == "%") && y.Sign() == 0 {
		return r.fail(t)
	}
	switch name {
	case "+":
		z.Add(x, y)
	case "-":
		z.Sub(x, y)
	case "*":
		z.Mul(x, y)
	case "/":
		z.Quo(x, y)
	case "%":
		z.Sub(x, z.Mul(y, whole(z.Quo(x, y))))
	case "neg":
		z.Neg(x)
	case "abs":
		z.Abs(x)
	case "floor":
		z.SetInt(new(big.Int).Div(x.Num(), x.Denom()))
	case "ceil":
		z.Neg(z.SetInt(new(big.Int).Div(new(big.Int).Neg(x.Num()), x.Denom())))
	case "round":
		z = roundTo(x, int(y.Num().Int64()))
	default:
		panic("the reference has no function " + name)
	}
	return r.number(t, z)
}
