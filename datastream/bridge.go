package datastream

import (
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/typed"
)

// PlanOf is for packages table and lib/cep. It returns an internal type, and is not for outside use.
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
