package functions

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func init() {
	register(groupArithmetic, "RAND", "RAND([seed])", "A random DOUBLE from 0 up to 1. With a seed, each subtask gives Java's sequence for it.", bindRand)
	register(groupArithmetic, "RAND_INTEGER", "RAND_INTEGER([seed, ]bound)", "A random INT from 0 up to the bound, which is left out.", bindRandInteger)
	register(groupArithmetic, "UUID", "UUID()", "A random UUID of version 4, as text.", exactly(0, func(Context, []Value) (Value, error) {
		return volatile("UUID", types.Char.Of(36), nil, func() generator { return appendUUID }), nil
	}))
	register(groupTemporal, rowTimeName, "CURRENT_ROW_TIMESTAMP()", "The time at which the row is computed, as TIMESTAMP_LTZ(3).",
		exactly(0, func(Context, []Value) (Value, error) { return rowTime(rowTimeName), nil }))
}

// generator appends the values of n rows.
type generator func(out *vector.Builder, args []*vector.Vector, n int) error

// volatile returns a call whose result changes from row to row. As a user's function, it is neither folded nor shared with another call.
func volatile(name string, t types.Type, args []Value, newGenerator func() generator) Value {
	f := &scalar.Func{Result: vector.Field{Type: t.Vector()}}
	e := &scalar.Expr{Op: scalar.User, Name: strings.ToLower(name), Func: f, Args: exprsOf(args), Type: t.Vector()}
	for _, arg := range args {
		f.Params, e.Nullable = append(f.Params, vector.Field{Type: arg.Expr.Type}), e.Nullable || arg.Expr.Nullable
	}
	f.New = func(account *memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		out, generate := vector.NewBuilder(account, t.Vector()), newGenerator()
		return func(args []*vector.Vector, n int) (*vector.Vector, error) {
			out.Reset()
			err := generate(out, args, n)
			return out.Vector(), err
		}
	}
	return typed(e, t)
}

func appendNow(out *vector.Builder, _ []*vector.Vector, n int) error {
	now := time.Now().UnixMilli() * 1e3
	for range n {
		vector.Append(out, now)
	}
	return nil
}

func appendUUID(out *vector.Builder, _ []*vector.Vector, n int) error {
	var id [16]byte
	var buffer [36]byte
	for range n {
		_, _ = rand.Read(id[:]) // It never fails.
		id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
		text := hex.AppendEncode(buffer[:0], id[:4])
		for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
			text = hex.AppendEncode(append(text, '-'), part)
		}
		out.AppendBytes(text)
	}
	return nil
}

// javaRandom is the linear congruential generator that java.util.Random specifies.
type javaRandom uint64

const javaMultiplier = 0x5DEECE66D

func (r *javaRandom) next(bits int) int64 {
	*r = (*r*javaMultiplier + 11) & (1<<48 - 1)
	return int64(*r >> (48 - bits))
}

func (r *javaRandom) below(bound int64) int64 {
	if bound&(bound-1) == 0 {
		return bound * r.next(31) >> 31
	}
	for {
		if n := r.next(31); n-n%bound+bound-1 <= math.MaxInt32 {
			return n % bound
		}
	}
}

// random returns a call that draws each row's value. A seed, which is the first
// argument, starts one sequence if it is constant, and else a new one for each row.
func random(name string, t types.Type, args []Value, seeded bool, draw func(r *javaRandom, out *vector.Builder, args []*vector.Vector, row int) error) Value {
	return volatile(name, t, args, func() generator {
		r, reseed := javaRandom(mathrand.Uint64()), seeded //nolint:gosec // RAND promises no secrecy.
		return func(out *vector.Builder, columns []*vector.Vector, n int) error {
			for row := range n {
				if reseed {
					r, reseed = javaRandom(vector.Values[int64](columns[0])[row])^javaMultiplier, args[0].Expr.Op != scalar.Literal
				}
				if err := draw(&r, out, columns, row); err != nil {
					return err
				}
			}
			return nil
		}
	})
}

func bindRand(ctx Context, args []Value) (Value, error) {
	if err := ctx.params(args, 0, types.BigInt); err != nil {
		return Value{}, err
	}
	return random("RAND", types.Double.Type(), args, len(args) == 1, func(r *javaRandom, out *vector.Builder, _ []*vector.Vector, _ int) error {
		vector.Append(out, float64(r.next(26)<<27+r.next(27))/(1<<53))
		return nil
	}), nil
}

func bindRandInteger(ctx Context, args []Value) (Value, error) {
	if err := ctx.params(args, 1, types.BigInt, types.BigInt); err != nil {
		return Value{}, err
	}
	return random("RAND_INTEGER", types.Int.Type(), args, len(args) == 2, func(r *javaRandom, out *vector.Builder, columns []*vector.Vector, row int) error {
		bound := vector.Values[int64](columns[len(columns)-1])[row]
		if bound < 1 || bound > math.MaxInt32 {
			return fmt.Errorf("the bound of RAND_INTEGER is %d; it must be a positive INT", bound)
		}
		vector.Append(out, int32(r.below(bound)))
		return nil
	}), nil
}
