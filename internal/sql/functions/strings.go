package functions

import (
	"errors"
	"math"
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/sql/functions/javaregexp"
	"github.com/millrace/millrace/internal/sql/functions/stringfn"
	"github.com/millrace/millrace/internal/sql/types"
)

func init() {
	const text, number = types.Varchar, types.BigInt
	str, integer, boolean := returning(text.Type()), returning(types.Int.Type()), returning(types.Boolean.Type())
	space, one := stringOf(" "), bigintOf(1)
	add := func(names, signature, description string, bind binder) {
		register(groupString, names, signature, description, bind)
	}
	add("||", "string || string", "Joins two strings.", bindConcatOperator)
	add("CONCAT", "CONCAT(string, ...)", "Joins strings, and is NULL if any is.", func(ctx Context, args []Value) (Value, error) {
		if err := ctx.allOf(args, text); err != nil {
			return Value{}, err
		}
		return builtin("concat", text.Type(), args...)
	})
	add("CONCAT_WS", "CONCAT_WS(separator, string, ...)", "Joins the strings that are not NULL, with a separator between them.", bindConcatWS)
	add("CHAR_LENGTH, CHARACTER_LENGTH", "CHAR_LENGTH(string)", "Counts the characters.", func(ctx Context, args []Value) (Value, error) {
		if err := ctx.strictParams(args, 1, text); err != nil {
			return Value{}, err
		}
		return builtin("length", types.Int.Type(), args...)
	})
	add("UPPER", "UPPER(string)", "Changes to upper case.", strictly(stringfn.Upper, typeOfFirst, text))
	add("LOWER", "LOWER(string)", "Changes to lower case.", strictly(stringfn.Lower, typeOfFirst, text))
	add("INITCAP", "INITCAP(string)", "Starts each run of ASCII letters and digits in upper case, and puts the rest in lower case.",
		strictly(stringfn.InitCap, typeOfFirst, text))
	add("REVERSE", "REVERSE(string)", "Reverses the characters.", strictly(stringfn.Reverse, str, text))
	add("REPEAT", "REPEAT(string, count)", "Repeats a string, up to 16 MiB.", strictly(stringfn.Repeat, str, text, number))
	add("LPAD", "LPAD(string, length, filler)", "Fills on the left, or cuts, to a length. NULL for a negative length or an empty filler.",
		strictly(stringfn.LeftPad, str, text, number, text))
	add("RPAD", "RPAD(string, length, filler)", "Fills on the right, or cuts, to a length. NULL for a negative length or an empty filler.",
		strictly(stringfn.RightPad, str, text, number, text))
	add("REPLACE", "REPLACE(string, old, new)", "Replaces every occurrence.", strictly(stringfn.Replace, str, text, text, text))
	add("TRANSLATE, TRANSLATE3", "TRANSLATE(string, from, to)", "Replaces each character of `from` with its match in `to`, or removes it if there is none.", bindTranslate)
	add("OVERLAY", "OVERLAY(string PLACING new FROM position [FOR length])", "Replaces a part, by default one as long as the new text.", bindOverlay)
	add("ELT", "ELT(n, string, ...)", "The nth of the strings or binary strings, from 1, or NULL.", bindElt)
	add("PRINTF", "PRINTF(format, value, ...)", "Formats as Java does. NULL if the values do not fit; %f needs a DOUBLE or FLOAT.",
		func(ctx Context, args []Value) (Value, error) {
			if err := ctx.strictParams(args[:min(len(args), 1)], 1, text); err != nil {
				return Value{}, err
			}
			return extend(stringfn.Printf, text.Type(), args...), nil
		})

	add("SUBSTRING, SUBSTR", "SUBSTRING(string FROM position [FOR length])",
		"The part from a position, which counts from the end if it is negative. Commas may stand for the keywords.", bindSubstring)
	add("LEFT", "LEFT(string, length)", "The first characters.", strictly(stringfn.Left, varyingFirst, text, number))
	add("RIGHT", "RIGHT(string, length)", "The last characters.", strictly(stringfn.Right, varyingFirst, text, number))
	add("TRIM", "TRIM([BOTH | LEADING | TRAILING] [characters] FROM string)", "Removes characters, by default spaces, from the ends.", bindTrim)
	add("BTRIM", "BTRIM(string [, characters])", "Removes characters, by default spaces, from both ends.",
		defaulting(1, strictly(stringfn.TrimBoth, str, text, text), space))
	add("LTRIM", "LTRIM(string [, characters])", "Removes characters, by default spaces, from the start.",
		defaulting(1, strictly(stringfn.TrimLeading, varyingFirst, text, text), space))
	add("RTRIM", "RTRIM(string [, characters])", "Removes characters, by default spaces, from the end.",
		defaulting(1, strictly(stringfn.TrimTrailing, varyingFirst, text, text), space))
	add("SPLIT_INDEX", "SPLIT_INDEX(string, separator, index)", "The part at an index from 0, or NULL.", bindSplitIndex)

	locate := defaulting(2, func(ctx Context, args []Value) (Value, error) {
		args[0], args[1] = args[1], args[0]
		return strictly(stringfn.Locate, integer, text, text, number)(ctx, args)
	}, one)
	add("POSITION", "POSITION(part IN string [FROM position])", "Where a part first occurs, from 1, or 0.", locate)
	add("LOCATE", "LOCATE(part, string [, position])", "Where a part first occurs, from 1, or 0.", locate)
	add("INSTR", "INSTR(string, part [, position [, n]])", "Where a part occurs for the nth time, or 0. A negative position searches from the end.",
		func(ctx Context, args []Value) (Value, error) {
			if len(args) == 2 {
				return strictly(stringfn.Locate, integer, text, text, number)(ctx, append(args, one))
			}
			return defaulting(3, strictly(stringfn.Instr, integer, text, text, number, number), one)(ctx, args)
		})
	add("STARTSWITH", "STARTSWITH(string, prefix)", "Whether a string or binary string starts with another.",
		orBinary(stringfn.StartsWith, boolean, 2))
	add("ENDSWITH", "ENDSWITH(string, suffix)", "Whether a string or binary string ends with another.", orBinary(stringfn.EndsWith, boolean, 2))

	extract := withPatterns(1, strictly(stringfn.RegexpExtract, str, text, text, number))
	add("SIMILAR TO", "string SIMILAR TO pattern [ESCAPE character]", "Whether the whole string matches a SQL regular expression.",
		defaulting(2, bindSimilar, stringOf("")))
	add("REGEXP", "REGEXP(string, pattern)", "Whether any part matches a Java regular expression.",
		withPatterns(1, strictly(stringfn.Regexp, boolean, text, text)))
	add("REGEXP_COUNT", "REGEXP_COUNT(string, pattern)", "Counts the matches.", withPatterns(1, strictly(stringfn.RegexpCount, integer, text, text)))
	add("REGEXP_INSTR", "REGEXP_INSTR(string, pattern)", "Where the first match starts, from 1, or 0.",
		withPatterns(1, strictly(stringfn.RegexpInstr, integer, text, text)))
	add("REGEXP_SUBSTR", "REGEXP_SUBSTR(string, pattern)", "The first match, or NULL.", func(ctx Context, args []Value) (Value, error) {
		return extract(ctx, append(args, bigintOf(0)))
	})
	add("REGEXP_EXTRACT", "REGEXP_EXTRACT(string, pattern [, group])", "A group of the first match, by default all of it, or NULL.", defaulting(2, extract, bigintOf(0)))
	add("REGEXP_EXTRACT_ALL", "REGEXP_EXTRACT_ALL(string, pattern [, group])", "An array with a group, by default the first, of every match.",
		defaulting(2, withPatterns(1, strictly(stringfn.RegexpExtractAll, returning(types.ArrayOf(text.Type())), text, text, number)), one))
	add("REGEXP_REPLACE", "REGEXP_REPLACE(string, pattern, new)", "Replaces every match. The new text is taken as it is: `$1` is no group.",
		withPatterns(1, strictly(stringfn.RegexpReplace, str, text, text, text)))
	add("STR_TO_MAP", "STR_TO_MAP(string [, between_entries, after_key])", "Splits into a map at two regular expressions, by default `,` and `=`.",
		defaulting(1, withPatterns(2, strictly(stringfn.StrToMap, returning(types.MapOf(text.Type(), text.Type())), text, text, text)), stringOf(","), stringOf("=")))

	add("CURRENT_DATABASE", "CURRENT_DATABASE()", "The name of the session's current database.",
		exactly(0, func(ctx Context, _ []Value) (Value, error) { return stringOf(ctx.Database), nil }))
	add("ASCII", "ASCII(string)", "The first byte, as a signed number, or 0.", strictly(stringfn.ASCII, integer, text))
	add("CHR", "CHR(code)", "The character with a code, modulo 256. Empty if the code is negative.", strictly(stringfn.Chr, str, number))
	add("TO_BASE64", "TO_BASE64(string)", "Encodes a string or binary string in base64.", orBinary(stringfn.ToBase64, str, 1))
	add("FROM_BASE64", "FROM_BASE64(string)", "Decodes base64 to a string.", orBinary(stringfn.FromBase64, str, 1))
	add("ENCODE", "ENCODE(string, charset)", "The bytes in UTF-8, UTF-16, UTF-16BE, UTF-16LE, US-ASCII or ISO-8859-1.",
		strictly(stringfn.Encode, returning(types.Varbinary.Type()), text, text))
	add("DECODE", "DECODE(bytes, charset)", "The inverse of ENCODE.", strictly(stringfn.Decode, str, types.Varbinary, text))
	add("URL_ENCODE", "URL_ENCODE(string)", "Escapes as an HTML form does.", strictly(stringfn.URLEncode, str, text))
	add("URL_DECODE", "URL_DECODE(string)", "The inverse of URL_ENCODE, or NULL for a bad escape.", strictly(stringfn.URLDecode, str, text))
	add("PARSE_URL", "PARSE_URL(url, part [, key])",
		"The 'PROTOCOL', 'AUTHORITY', 'USERINFO', 'HOST', 'FILE', 'PATH', 'REF' or 'QUERY' of a URL, or the value of a key in its query.",
		func(ctx Context, args []Value) (Value, error) {
			if err := ctx.strictParams(args, 2, text, text, text); err != nil {
				return Value{}, err
			}
			return extend(stringfn.ParseURL, text.Type(), args...), nil
		})
}

func typeOfFirst(args []Value) types.Type { return args[0].Type }

func varyingFirst(args []Value) types.Type { return types.Varchar.Of(max(args[0].Type.Precision, 1)) }

// summedLength returns the longest that two strings can be together.
func summedLength(args []Value) int {
	return min(args[0].Type.Precision+args[1].Type.Precision, types.MaxLength)
}

func bindConcatOperator(ctx Context, args []Value) (Value, error) {
	if err := ctx.strictParams(args, 2, types.Varchar, types.Varchar); err != nil {
		return Value{}, err
	}
	result := types.Varchar.Of(summedLength(args))
	if args[0].Type.Kind == types.Char && args[1].Type.Kind == types.Char {
		result.Kind = types.Char
	}
	// A chain of operators is one call, which copies each string once.
	if first := args[0].Expr; first.IsCall("concat") {
		e, err := eval.Apply("concat", append(slices.Clip(first.Args), args[1].Expr)...)
		if err != nil {
			return Value{}, err
		}
		return typed(e, result), nil
	}
	return builtin("concat", result, args...)
}

func bindConcatWS(ctx Context, args []Value) (Value, error) {
	if err := ctx.allOf(args, types.Varchar); err != nil {
		return Value{}, err
	}
	return extend(stringfn.ConcatWS, types.Varchar.Type(), args...), nil
}

// bindTranslate takes NULL for an empty list of characters.
func bindTranslate(ctx Context, args []Value) (Value, error) {
	err := ctx.strictParams(args, 3, types.Varchar, types.Varchar, types.Varchar)
	for i := 1; i < 3 && err == nil; i++ {
		args[i], err = builtin("coalesce", types.Varchar.Type(), args[i], stringOf(""))
	}
	if err != nil {
		return Value{}, err
	}
	return extend(stringfn.Translate, types.Varchar.Type(), args...), nil
}

func bindOverlay(ctx Context, args []Value) (Value, error) {
	if err := ctx.strictParams(args, 3, types.Varchar, types.Varchar, types.BigInt, types.BigInt); err != nil {
		return Value{}, err
	}
	return extend(stringfn.Overlay, types.Varchar.Of(summedLength(args)), args...), nil
}

func bindElt(ctx Context, args []Value) (Value, error) {
	if len(args) < 2 || ctx.strictParams(args[:1], 1, types.BigInt) != nil {
		return Value{}, errUsage
	}
	result, err := ctx.unify(args[1:])
	if err != nil || !result.Kind.IsText() && !result.Kind.IsBinary() {
		return Value{}, errUsage
	}
	return extend(stringfn.Elt, result, args...), nil
}

func bindSubstring(ctx Context, args []Value) (Value, error) {
	if len(args) == 2 {
		args = append(args, bigintOf(math.MaxInt32))
	}
	if err := ctx.strictParams(args, 3, types.Varchar, types.BigInt, types.BigInt); err != nil {
		return Value{}, err
	}
	position, fixedStart := args[1].integer()
	length, fixedLength := args[2].integer()
	if fixedStart && fixedLength && position >= 0 && length >= 0 {
		return extend(stringfn.Slice, varyingFirst(args), args[0], bigintOf(max(position-1, 0)), args[2]), nil
	}
	return builtin("substring", varyingFirst(args), args...)
}

func bindTrim(ctx Context, args []Value) (Value, error) {
	if len(args) != 3 {
		return Value{}, errUsage
	}
	trim := stringfn.TrimBoth
	switch args[0].Symbol {
	case "LEADING":
		trim = stringfn.TrimLeading
	case "TRAILING":
		trim = stringfn.TrimTrailing
	}
	return strictly(trim, varyingFirst, types.Varchar, types.Varchar)(ctx, []Value{args[2], args[1]})
}

// bindSplitIndex also takes the separator as a character's code.
func bindSplitIndex(ctx Context, args []Value) (_ Value, err error) {
	if len(args) == 3 && args[1].Type.Kind.IsInteger() {
		if args[1], err = Call(ctx, "CHR", args[1:2]); err != nil {
			return Value{}, err
		}
	}
	return strictly(stringfn.SplitIndex, returning(types.Varchar.Type()), types.Varchar, types.Varchar, types.BigInt)(ctx, args)
}

func bindSimilar(ctx Context, args []Value) (Value, error) {
	if err := ctx.strictParams(args, 3, types.Varchar, types.Varchar, types.Varchar); err != nil {
		return Value{}, err
	}
	pattern, fixedPattern := args[1].text()
	if escape, fixedEscape := args[2].text(); fixedPattern && fixedEscape {
		if _, err := stringfn.CompileSimilar(pattern, escape); err != nil {
			return Value{}, err
		}
	}
	return extend(stringfn.Similar, types.Boolean.Type(), args...), nil
}

// withPatterns refuses a constant regular expression that is not supported, among the n arguments after the first.
func withPatterns(n int, bind binder) binder {
	return func(ctx Context, args []Value) (Value, error) {
		for i := 1; i <= n && i < len(args); i++ {
			if pattern, ok := args[i].text(); ok {
				if _, err := javaregexp.Compile(pattern); err != nil && !errors.Is(err, javaregexp.ErrSyntax) {
					return Value{}, err
				}
			}
		}
		return bind(ctx, args)
	}
}
