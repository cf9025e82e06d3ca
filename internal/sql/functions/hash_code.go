package functions

import (
	"math"
	"unicode/utf16"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() {
	register(groupHash, "HASH_CODE", "HASH_CODE(value)", "Java's hash code of a number, or the absolute value of that of a string.", exactly(1, bindHashCode))
}

func bindHashCode(ctx Context, args []Value) (Value, error) {
	switch kind := args[0].Type.Kind; {
	case kind == types.Null, kind.IsInteger() && kind != types.BigInt:
		return ctx.cast(args[0], types.Int.Type(), false), nil
	case kind.IsText(), kind.IsNumber():
		return extend(hashCodeKernel, types.Int.Type(), args...), nil
	}
	return Value{}, errUsage
}

var hashCodeKernel = eval.Define("hash_code", 0, func(call *scalar.Expr) eval.Kernel {
	switch t := call.Args[0].Type; t.Kind {
	case vector.String:
		return eval.FromText(func(s []byte) (int32, error) { return hashOfText(s), nil })
	case vector.Int64:
		return eval.Total(func(n int64) int32 { return int32(n ^ n>>32) })
	case vector.Float32:
		return eval.Total(func(x float32) int32 { return int32(math.Float32bits(x)) })
	case vector.Float64:
		return eval.Total(func(x float64) int32 { return int32(math.Float64bits(x) ^ math.Float64bits(x)>>32) })
	default:
		return eval.Total(func(n vector.Int128) int32 { return 31*hashOfUnscaled(n) + int32(t.Scale) }).Wide()
	}
})

func hashOfText(s []byte) (hash int32) {
	for _, r := range string(s) {
		if r > math.MaxUint16 {
			high, low := utf16.EncodeRune(r)
			hash, r = 31*hash+high, low
		}
		hash = 31*hash + r
	}
	return max(hash, -hash)
}

// hashOfUnscaled hashes the 32-bit words of the magnitude, and gives the result the sign.
func hashOfUnscaled(n vector.Int128) (hash int32) {
	high, low, sign := uint64(n.Hi), n.Lo, int32(1)
	if n.Hi < 0 {
		high, low, sign = ^high+uint64(oneIf(low == 0)), -low, -1
	}
	for _, word := range [...]uint64{high >> 32, high, low >> 32, low} {
		hash = 31*hash + int32(word)
	}
	return sign * hash
}
