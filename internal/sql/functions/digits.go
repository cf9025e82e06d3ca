package functions

import (
	"encoding/hex"
	"strconv"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() {
	text := returning(types.Varchar.Type())
	register(groupArithmetic, "BIN", "BIN(integer)", "The binary digits of an integer, as 64 bits if it is negative.", strictly(binaryDigitsKernel, text, types.BigInt))
	register(groupArithmetic, "HEX", "HEX(integer or string)", "The hexadecimal digits of an integer, or of a string's bytes.",
		exactly(1, func(ctx Context, args []Value) (Value, error) {
			if args[0].Type.Kind.IsInteger() {
				return strictly(hexDigitsKernel, text, types.BigInt)(ctx, args)
			}
			return orBinary(hexDigitsKernel, text, 1)(ctx, args)
		}))
	register(groupArithmetic, "UNHEX", "UNHEX(string)", "The bytes that hexadecimal digits spell, or NULL. The first of an odd number of digits gives a zero byte.",
		strictly(fromHexKernel, returning(types.Varbinary.Type()), types.Varchar))
}

var binaryDigitsKernel = eval.Define("bin", 0, func(*scalar.Expr) eval.Kernel {
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		return strconv.AppendUint(dst, eval.At[uint64](f, 0, row), 2), nil
	})
})

var hexDigitsKernel = eval.Define("hex", 0, func(call *scalar.Expr) eval.Kernel {
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		if call.Args[0].Type.Kind == vector.Int64 {
			dst = strconv.AppendUint(dst, eval.At[uint64](f, 0, row), 16)
		} else {
			dst = hex.AppendEncode(dst, f.Text(0, row))
		}
		for i, c := range dst {
			dst[i] -= ('a' - 'A') * oneIf(c >= 'a')
		}
		return dst, nil
	})
})

var fromHexKernel = eval.Define("unhex", eval.MayBeNull, func(*scalar.Expr) eval.Kernel {
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		digits := f.Text(0, row)
		if len(digits)%2 != 0 {
			if _, err := strconv.ParseUint(string(digits[:1]), 16, 8); err != nil {
				return nil, err
			}
			dst, digits = append(dst, 0), digits[1:]
		}
		return hex.AppendDecode(dst, digits)
	}).Tolerant()
})
