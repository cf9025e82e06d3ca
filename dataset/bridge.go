package dataset

import "github.com/millrace/millrace/internal/plan"

// PlanOf is for package table. It returns an internal type, and is not for outside use.
func PlanOf(d Set) plan.Handle {
	r := d.relation()
	if r.err != nil {
		return plan.Wrap(r.program, nil, r.err)
	}
	return plan.Wrap(r.program, r.rows(), nil)
}

// FromPlan is for package table. It takes an internal type, and is not for outside use.
func FromPlan(h plan.Handle) DataSet[Row] {
	program, node, err := plan.Unwrap(h)
	r := &relation{program: program, err: err}
	switch {
	case err != nil:
		return DataSet[Row]{r}
	case node == nil:
		return DataSet[Row]{}
	}
	return DataSet[Row]{r.of(node, true)}
}
