package jsonfn

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Functions that read JSON. Their keywords are string literals, which come last.
var (
	// Is takes a text and VALUE, SCALAR, ARRAY or OBJECT.
	Is = eval.Define("is_json", eval.NeverNull, isKernel)
	// Exists takes a text, a path, and TRUE, FALSE, UNKNOWN or ERROR for an error.
	Exists = eval.Define("json_exists", eval.MayFail|eval.MayBeNull, existsKernel)
	// Value takes a text, a path, the results for nothing and for an error, and for each of those a keyword: ERROR fails.
	Value = eval.Define("json_value", eval.MayFail|eval.MayBeNull, valueKernel)
	// Query takes a text, a path, and the keywords for the wrapper, for nothing and for an error.
	Query = eval.Define("json_query", eval.MayFail|eval.MayBeNull, queryKernel)
)

var (
	errNotScalar = errors.New("the path finds an array or object, which JSON_QUERY reads")
	errScalar    = errors.New("the path finds a scalar, which JSON_VALUE reads")
)

func isKernel(call *scalar.Expr) eval.Kernel {
	lowest, highest := null, object
	switch call.Args[1].Value.Text {
	case "SCALAR":
		highest = str
	case "ARRAY":
		lowest, highest = array, array
	case "OBJECT":
		lowest = object
	}
	var d document
	return eval.Test(func(f *eval.Frame, row int32) bool {
		v := f.Args()[0]
		return !v.IsNull(int(row)) && d.parse(v.Bytes(int(row))) && lowest <= d.nodes[0].kind && d.nodes[0].kind <= highest
	}).WithLiterals(1).SeeingNulls()
}

func existsKernel(call *scalar.Expr) eval.Kernel {
	onError := call.Args[2].Value.Text
	var s selector
	return eval.Build(func(out *vector.Builder, f *eval.Frame, row int32) error {
		at, fault, err := s.find(f.Text(0, row), f.Text(1, row))
		switch {
		case fault != nil && onError == "ERROR":
			return fault
		case fault != nil && onError == "UNKNOWN":
			out.AppendNull()
		default:
			appendBool(out, at != none || fault != nil && onError == "TRUE")
		}
		return err
	}).WithLiterals(1)
}

func appendBool(out *vector.Builder, b bool) {
	var stored uint8
	if b {
		stored = 1
	}
	vector.Append(out, stored)
}

func valueKernel(call *scalar.Expr) eval.Kernel {
	const ifEmpty, ifError = 2, 3
	var s selector
	var buffer []byte
	return eval.Build(func(out *vector.Builder, f *eval.Frame, row int32) error {
		args, i := f.Args(), int(row)
		if args[0].IsNull(i) || args[1].IsNull(i) {
			out.AppendNull()
			return nil
		}
		at, fault, err := s.find(args[0].Bytes(i), args[1].Bytes(i))
		fallback := ifError
		switch {
		case err != nil:
			return err
		case at != none && s.nodes[at].kind < array:
			buffer = s.appendText(buffer[:0], at)
			return appendScalar(out, s.nodes[at].kind, buffer)
		case fault != nil:
		case s.path.lax:
			fallback, fault = ifEmpty, errNoValue
		default:
			fault = errNotScalar
		}
		if call.Args[fallback+2].Value.Text == "ERROR" {
			return fault
		}
		s.stack = append(s.stack[:0], row)
		out.AppendRows(args[fallback], s.stack)
		return nil
	}).WithLiterals(2).SeeingNulls()
}

// appendScalar fails for a value of another type than the result's, whatever ON ERROR says, as Flink does.
func appendScalar(out *vector.Builder, k kind, value []byte) error {
	switch to := out.Type().Kind; {
	case to == vector.String:
		out.AppendBytes(value)
		return nil
	case to == vector.Bool && k == boolean:
		appendBool(out, value[0] == 't')
		return nil
	case to == vector.Float64 && k == number:
		x, err := convert.ParseFloat64(value)
		vector.Append(out, x)
		return err
	case to == vector.Int32 && k == number:
		if n, err := convert.ParseInt[int32](value); err == nil {
			vector.Append(out, n)
			return nil
		}
	}
	return fmt.Errorf("the value %.40q does not have the RETURNING type; return a STRING and CAST that", value)
}

// querier computes JSON_QUERY.
type querier struct {
	selector
	wrapper, onEmpty, onError string
	buffer                    []byte
}

func queryKernel(call *scalar.Expr) eval.Kernel {
	q := &querier{wrapper: call.Args[2].Value.Text, onEmpty: call.Args[3].Value.Text, onError: call.Args[4].Value.Text}
	return eval.Build(q.appendRow).WithLiterals(3)
}

func (q *querier) appendRow(out *vector.Builder, f *eval.Frame, row int32) error {
	at, fault, err := q.find(f.Text(0, row), f.Text(1, row))
	if at != none && (q.wrapper == "UNCONDITIONAL" || q.wrapper == "CONDITIONAL" && q.nodes[at].kind != array) {
		at = q.collect(array, []int32{at})
	}
	fallback := q.onError
	switch {
	case err != nil:
		return err
	case at != none && q.nodes[at].kind == object && out.Type().Kind == vector.List:
		fault = errors.New("the path finds an object, and RETURNING asks for an array")
	case at != none && q.nodes[at].kind >= array:
		q.appendNode(out, at)
		return nil
	case fault != nil:
	case q.path.lax:
		fallback, fault = q.onEmpty, errNoValue
	default:
		fault = errScalar
	}
	switch fallback {
	case "ERROR":
		return fault
	case "EMPTY ARRAY":
		q.appendNode(out, q.add(array, nil, nil))
	case "EMPTY OBJECT":
		q.appendNode(out, q.add(object, nil, nil))
	default:
		out.AppendNull()
	}
	return nil
}

// appendNode adds a node as a string, or its children as a list of strings.
func (q *querier) appendNode(out *vector.Builder, at int32) {
	switch {
	case q.nodes[at].kind == null:
		out.AppendNull()
	case out.Type().Kind == vector.String:
		q.buffer = q.appendText(q.buffer[:0], at)
		out.AppendBytes(q.buffer)
	default:
		for child := q.nodes[at].first; child != none; child = q.nodes[child].next {
			q.appendNode(out.Child(0), child)
		}
		out.EndRow()
	}
}
