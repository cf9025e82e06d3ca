package datastream

import (
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/typed"
)

// PlanOf is for package table. It returns an internal type, and is not for outside use.
// With timed, the rows have event times and watermarks.
func PlanOf(s Stream) (h plan.Handle, timed bool) {
	r := s.relation()
	return r.Handle(), r.Timed
}

// FromPlan is the reverse of PlanOf. It takes an internal type, and is not for outside use.
// The fields of T are taken from the node's columns by name.
func FromPlan[T any](h plan.Handle, timed bool) DataStream[T] {
	return derive[T](DataStream[Row]{typed.FromHandle(h)}, func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		r.Timed = timed
		return typed.As[T](r, at)
	})
}

// Extend is for package lib/cep. Its function takes internal types, and it is not for outside use.
// It adds the operation that build makes of an input and its keys, of which a DataStream has none.
func Extend[U, T any](in Input[T], build func(r *typed.Relation, keys []*scalar.Expr, at typed.Call) (*typed.Relation, error)) DataStream[U] {
	if in == nil {
		in = DataStream[T]{}
	}
	k, _ := in.asKeyed()
	return derive[U](k.stream, func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		return build(r, k.keyValues(), at)
	})
}
