package eval

import (
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Apply returns the bound call of a built-in function on bound arguments, computed if they are constant.
func Apply(name string, args ...*scalar.Expr) (*scalar.Expr, error) {
	e, err := bindCall(name, args...)
	if err != nil {
		return nil, err
	}
	return foldTop(e), nil
}

// Convert returns a [WrappingCast] of a bound expression, computed if it is
// constant. With try, what cannot be converted is NULL. The cast must exist.
func Convert(e *scalar.Expr, to vector.Type, try bool) *scalar.Expr {
	switch {
	case e.Type.Equal(to):
		return e
	case try:
		return foldNode(newCast(tryCast, e, to))
	}
	return foldNode(newCast(WrappingCast, e, to))
}

// Traits says what a function may do, beyond giving NULL for a NULL argument.
type Traits uint8

// The traits.
const (
	MayFail   Traits = 1 << iota // return an error
	MayBeNull                    // give NULL for arguments that are not
	NeverNull                    // give a value for NULL arguments too; its kernel sees them
)

// Extension is a function that another package defines. The same arguments always give the same result.
type Extension struct {
	name   string
	traits Traits
}

// Define adds a function while its package is initialized. Its name shows in
// plans and errors. newKernel returns one goroutine's code for a bound call.
func Define(name string, traits Traits, newKernel func(call *scalar.Expr) Kernel) Extension {
	if _, taken := functions[name]; taken {
		panic("eval: function " + name + " is defined twice")
	}
	register(name, function{
		bind:    func(*scalar.Expr) error { return errUsage },
		kernel:  newKernel,
		canFail: func(*scalar.Expr) bool { return traits&MayFail != 0 },
	})
	return Extension{name, traits}
}

// Call returns the bound call, computed if its arguments are constant. They must have the types that the kernel reads.
func (x Extension) Call(result vector.Type, args ...*scalar.Expr) *scalar.Expr {
	return foldNode(x.Unfolded(result, args...))
}

// Unfolded is Call, except that it computes nothing.
func (x Extension) Unfolded(result vector.Type, args ...*scalar.Expr) *scalar.Expr {
	nullable := x.traits&NeverNull == 0 && (x.traits&MayBeNull != 0 || slices.ContainsFunc(args, isNullable))
	return &scalar.Expr{Op: scalar.Call, Name: x.name, Args: args, Type: result, Nullable: nullable}
}

// Kernel is the code of one call. Unless it sees NULLs, it is given only rows with no NULL
// argument, in flat or constant vectors. Constants and dictionary entries are computed once.
type Kernel = kernel

// Frame is what a kernel works on.
type Frame = frame

// Run makes a kernel that fills the frame's [Output], or lends it a vector.
func Run(run func(f *Frame) error) Kernel { return kernel{run: run} }

// WithLiterals says that the kernel has its n last arguments built in. They are not in the frame.
func (k Kernel) WithLiterals(n int) Kernel {
	k.literals = n
	return k
}

// SeeingNulls passes NULLs and dictionaries to the kernel, which reads them with the methods of vector.Vector.
func (k Kernel) SeeingNulls() Kernel {
	k.seesNulls = true
	return k
}

// Tolerant makes a row that fails NULL.
func (k Kernel) Tolerant() Kernel {
	k.tolerant = true
	return k
}

// Wide has decimals read and written as Int128, whatever their precision.
func (k Kernel) Wide() Kernel {
	k.wide = true
	return k
}

// Total makes a kernel of a function of one stored value that cannot fail.
func Total[A, R vector.Element](apply func(A) R) Kernel { return total(apply) }

// Binary makes a kernel of a function of two stored values.
func Binary[A, B, R vector.Element](apply func(A, B) (R, error)) Kernel { return binary(apply) }

// FromText makes a kernel of a function of one string.
func FromText[R vector.Element](apply func([]byte) (R, error)) Kernel { return fromText(apply) }

// ToText makes a kernel of a function that appends a row's string to dst, which is empty.
func ToText(appendRow func(dst []byte, f *Frame, row int32) ([]byte, error)) Kernel {
	var buffer []byte
	return kernel{run: func(f *frame) error {
		store, out := f.build(), output[vector.View](f)
		for _, row := range f.rows {
			text, err := appendRow(buffer[:0], f, row)
			if err != nil && f.fail(row, err) != nil {
				return err
			}
			if out[row] = store.Store(text); cap(text) > cap(buffer) {
				buffer = make([]byte, 0, cap(text))
			}
		}
		f.out.Buffers = store.Vector().Buffers
		return nil
	}}
}

// ToSlice makes a kernel of a function that bounds a part of the first argument, which is not copied.
func ToSlice(bounds func(s []byte, f *Frame, row int32) (from, to int)) Kernel {
	return toSlice(bounds)
}

// Test makes a kernel of a condition on a row. It must not set a row NULL.
func Test(holds func(f *Frame, row int32) bool) Kernel { return testRows(holds) }

// Build makes a kernel, for a result of any type, of a function that appends one value or NULL to out.
func Build(appendRow func(out *vector.Builder, f *Frame, row int32) error) Kernel {
	return kernel{run: func(f *frame) error {
		out := f.build()
		for _, row := range f.rows {
			for out.Len() < int(row) {
				out.AppendNull()
			}
			if err := appendRow(out, f, row); err != nil {
				if out.Truncate(int(row)); f.fail(row, err) != nil {
					return err
				}
			}
		}
		for out.Len() < f.n {
			out.AppendNull()
		}
		f.lend(out.Vector())
		return nil
	}}
}

// Output returns the values of a result that is not nested or a string, by physical row.
func Output[T vector.Element](f *Frame) []T { return output[T](f) }

// At returns a row of a flat or constant argument.
func At[T vector.Element](f *Frame, arg int, row int32) T {
	return operandOf[T](f.args[arg]).at(row)
}

// Text lends a row of a flat or constant string argument.
func (f *Frame) Text(arg int, row int32) []byte {
	v := f.args[arg]
	return vector.Values[vector.View](v)[row&maskOf(v)].Bytes(v.Buffers)
}

// Elements returns the child of a list or map argument, and the bounds in it of a row that is not NULL.
func (f *Frame) Elements(arg int, row int32) (child *vector.Vector, from, to int32) {
	v, i := f.args[arg].Resolve(int(row))
	offsets := vector.Values[int32](v)
	return v.Children[0], offsets[i], offsets[i+1]
}

// Args returns the arguments.
func (f *Frame) Args() []*vector.Vector { return f.args }

// Rows returns the rows to compute, ascending.
func (f *Frame) Rows() []int32 { return f.rows }

// Len returns the number of physical rows.
func (f *Frame) Len() int { return f.n }

// Account returns the account for scratch. It may be nil, which vector.NewBuilder allows.
func (f *Frame) Account() *memory.Account { return f.account }

// SetNull makes a row of the result NULL.
func (f *Frame) SetNull(row int32) { f.validity().Clear(int(row)) }

// Fail records that a row failed, and returns the error unless the kernel is tolerant.
func (f *Frame) Fail(row int32, err error) error { return f.fail(row, err) }

// Lend makes a flat vector of Len rows the result.
func (f *Frame) Lend(v *vector.Vector) { f.lend(v) }

// Comparator returns the order of the rows of two vectors of type t, of any encoding, with NULL first.
func Comparator(t vector.Type) func(a *vector.Vector, i int, b *vector.Vector, j int) int {
	return nullsFirst(comparatorOf(t, t))
}
