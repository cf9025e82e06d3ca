package eval

import (
	"errors"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// kernel is the code of one call. It has either run or test.
//
// Small functions that return one are marked noinline: the compiler inlines
// nothing into the copy of a closure that it makes when it inlines its maker.
type kernel struct {
	// run computes the frame's rows.
	run func(f *frame) error
	// test returns the frame's rows for which the result is true. It may write them to dst.
	test func(f *frame, dst []int32) []int32
	// lanes is tried first, if the decimal arguments fit in 64 bits: it reads and
	// writes decimals as int64, and any error passes the batch on to this kernel.
	lanes *kernel
	// wide has decimals read and written as Int128, whatever their precision. Lanes imply it.
	wide bool
	// literals is the number of last arguments that the kernel has built in.
	literals int
	// seesNulls passes NULLs and dictionaries to the kernel.
	seesNulls bool
	// tolerant makes a row that fails NULL, unless it divides by zero.
	tolerant bool
}

func (k *kernel) decimalWidth() int { return 16 * int(bit(k.wide || k.lanes != nil)) }

// fixed returns the constructor of a kernel that keeps no state.
func fixed(k kernel) func(*scalar.Expr) kernel { return func(*scalar.Expr) kernel { return k } }

var (
	errOverflow     = errors.New("overflow")
	errZeroDivision = errors.New("division by zero")
)

func remedy(e *scalar.Expr, err error) string {
	switch {
	case e.Name == WrappingCast:
		return "; TRY_CAST gives NULL for such values"
	case e.Op == scalar.Cast:
		return "; TryCast gives NULL for such values"
	case errors.Is(err, errOverflow):
		return " of " + e.Type.String() + "; Cast an operand to a type with more range"
	case errors.Is(err, errZeroDivision):
		return "; guard the division with a condition or a filter"
	}
	return ""
}

// frame is what a kernel works on.
type frame struct {
	account *memory.Account
	args    []*vector.Vector // flat or constant
	n       int              // physical rows
	rows    []int32          // those that are selected and have no NULL argument

	out      vector.Vector
	valid    vector.Bitmap
	failed   int32
	tolerant bool
	data     scratch[uint8]
	bits     scratch[uint64]
	builder  *vector.Builder
}

func (f *frame) start(t vector.Type) { f.out = vector.Vector{Type: t, Len: f.n} }

// output returns the values of a result that is not nested, by physical row.
func output[T vector.Element](f *frame) []T {
	f.out.Data = f.data.get(f.account, f.n*f.out.Type.Width())
	return vector.Values[T](&f.out)
}

// build returns an empty builder of the result's type, in place of output.
func (f *frame) build() *vector.Builder {
	if f.builder == nil {
		f.builder = vector.NewBuilder(f.account, f.out.Type)
	}
	f.builder.Reset()
	return f.builder
}

// lend makes a flat vector of f.n rows the result, in place of output.
func (f *frame) lend(v *vector.Vector) {
	t := f.out.Type
	f.out = *v
	if f.out.Type = t; v.Valid != nil {
		f.require(v.Valid)
	}
}

func (f *frame) finish() *vector.Vector {
	f.out.Valid = f.valid
	return &f.out
}

func (f *frame) validity() vector.Bitmap {
	if f.valid == nil {
		f.valid = allSet(f.bits.get(f.account, words(f.n)))
	}
	return f.valid
}

// require makes the result NULL where a bit is clear.
func (f *frame) require(valid vector.Bitmap) {
	own := f.validity()
	for i := range own {
		own[i] &= valid[i]
	}
}

// fail records that a row failed, and returns the error unless the row may be NULL instead.
func (f *frame) fail(row int32, err error) error {
	if f.tolerant && !errors.Is(err, errZeroDivision) {
		f.validity().Clear(int(row))
		return nil
	}
	f.failed = row
	return err
}

// dense reports whether computing every physical row is cheaper than following the selection.
func (f *frame) dense() bool { return 4*len(f.rows) >= f.n }

// unary makes a kernel of a function of one stored value.
//
//go:noinline
func unary[A, R vector.Element](apply func(A) (R, error)) kernel {
	return kernel{run: func(f *frame) error {
		a, out := operandOf[A](f.args[0]), output[R](f)
		for _, row := range f.rows {
			var err error
			if out[row], err = apply(a.at(row)); err != nil && f.fail(row, err) != nil {
				return err
			}
		}
		return nil
	}}
}

// total is unary for a function that cannot fail.
//
//go:noinline
func total[A, R vector.Element](apply func(A) R) kernel {
	return kernel{run: func(f *frame) error {
		a, out := operandOf[A](f.args[0]), output[R](f)
		for _, row := range f.rows {
			out[row] = apply(a.at(row))
		}
		return nil
	}}
}

// binary is unary for two values.
//
//go:noinline
func binary[A, B, R vector.Element](apply func(A, B) (R, error)) kernel {
	return kernel{run: func(f *frame) error {
		a, b, out := operandOf[A](f.args[0]), operandOf[B](f.args[1]), output[R](f)
		for _, row := range f.rows {
			var err error
			if out[row], err = apply(a.at(row), b.at(row)); err != nil && f.fail(row, err) != nil {
				return err
			}
		}
		return nil
	}}
}

// sweeping gives a binary kernel a loop over all physical rows, whatever they
// hold. That loop never panics, and reports whether every result is right.
//
//go:noinline
func sweeping[T vector.Element](careful kernel, sweep func(out, a, b []T) bool) kernel {
	var left, right repeated[T]
	return kernel{run: func(f *frame) error {
		if f.dense() && sweep(output[T](f), left.values(f, 0), right.values(f, 1)) {
			return nil
		}
		return careful.run(f)
	}}
}

// repeated spells a constant argument out, once for as long as it stays the same.
type repeated[T vector.Element] struct {
	scratch[T]
	filled int
}

func (r *repeated[T]) values(f *frame, arg int) []T {
	v := f.args[arg]
	if v.Encoding != vector.Constant {
		return vector.Values[T](v)[:f.n]
	}
	values, width := r.get(f.account, f.n), v.Type.Width()
	if r.filled < f.n || string(r.page[:width]) != string(v.Data[:width]) {
		value := vector.Values[T](v)[0]
		for i := range values {
			values[i] = value
		}
		r.filled = f.n
	}
	return values
}

// checked turns a report of success into an error.
func checked[T any](value T, ok bool) (T, error) {
	if !ok {
		return value, errOverflow
	}
	return value, nil
}

// toText makes a kernel of a function that appends a row's string.
//
//go:noinline
func toText(appendRow func(dst []byte, f *frame, row int32) []byte) kernel {
	var buffer []byte
	return kernel{run: func(f *frame) error {
		store, out := f.build(), output[vector.View](f)
		for _, row := range f.rows {
			buffer = appendRow(buffer[:0], f, row)
			out[row] = store.Store(buffer)
		}
		f.out.Buffers = store.Vector().Buffers
		return nil
	}}
}

// toSlice makes a kernel of a function that bounds a part of the first argument, which is not copied.
//
//go:noinline
func toSlice(bounds func(s []byte, f *frame, row int32) (from, to int)) kernel {
	return kernel{run: func(f *frame) error {
		in, out := textsOf(f.args[0]), output[vector.View](f)
		for _, row := range f.rows {
			s, place := in.bytes(row), in.at(row)[1]
			from, to := bounds(s, f, row)
			out[row] = vector.MakeView(s[from:to], int(uint32(place)), int(place>>32)+from)
		}
		f.out.Buffers = in.buffers
		return nil
	}}
}

// fromText is unary for a string.
//
//go:noinline
func fromText[R vector.Element](apply func([]byte) (R, error)) kernel {
	return kernel{run: func(f *frame) error {
		in, out := textsOf(f.args[0]), output[R](f)
		for _, row := range f.rows {
			var err error
			if out[row], err = apply(in.bytes(row)); err != nil && f.fail(row, err) != nil {
				return err
			}
		}
		return nil
	}}
}

// testRows makes a kernel of a condition on a row.
//
//go:noinline
func testRows(holds func(f *frame, row int32) bool) kernel {
	return kernel{test: func(f *frame, dst []int32) []int32 {
		n := 0
		for _, row := range f.rows {
			dst[n] = row
			n += int(bit(holds(f, row)))
		}
		return dst[:n]
	}}
}

// number is a Go type that stores a number.
type number interface {
	convert.Integer | ~float32 | ~float64
}

// storage returns the number kind that stores values as t does.
func storage(t vector.Type) vector.Kind {
	switch {
	case t.Kind != vector.Decimal && isNumber(t.Kind):
		return t.Kind
	case t.Width() == 1:
		return vector.Uint8
	case t.Kind == vector.Date:
		return vector.Int32
	}
	return vector.Int64
}

// byKind holds a generic function's instances for the kinds from Int8 to Float64.
type byKind[F any] [10]F

func (b byKind[F]) of(t vector.Type) F { return b[storage(t)-vector.Int8] }
