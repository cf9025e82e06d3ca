package functions

import (
	"fmt"

	"github.com/millrace/millrace/internal/sql/functions/stringfn"
	"github.com/millrace/millrace/internal/sql/types"
)

func init() {
	register(groupHash, "MD5", "MD5(string)", "The MD5 hash of a string or binary string, in hexadecimal.",
		orBinary(stringfn.MD5, returning(types.Char.Of(32)), 1))
	register(groupHash, "SHA1", "SHA1(string)", "The SHA-1 hash, in hexadecimal.", orBinary(stringfn.SHA1, returning(types.Char.Of(40)), 1))
	register(groupHash, "SHA2", "SHA2(string, bits)", "The SHA-2 hash of 224, 256, 384 or 512 bits, in hexadecimal.", bindSHA2(types.Varchar.Of(128)))
	for _, bits := range []int{224, 256, 384, 512} {
		name, bind := fmt.Sprint("SHA", bits), bindSHA2(types.Char.Of(bits/4))
		register(groupHash, name, name+"(string)", fmt.Sprintf("The SHA-%d hash, in hexadecimal.", bits), func(ctx Context, args []Value) (Value, error) {
			return bind(ctx, append(args, intOf(bits)))
		})
	}
}

func bindSHA2(result types.Type) binder {
	return func(ctx Context, args []Value) (Value, error) {
		kind := types.Varchar
		if len(args) > 0 && args[0].Type.Kind.IsBinary() {
			kind = types.Varbinary
		}
		return strictly(stringfn.SHA2, returning(result), kind, types.BigInt)(ctx, args)
	}
}
