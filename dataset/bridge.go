package dataset

import (
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/typed"
)

// PlanOf is for package table. It returns an internal type, and is not for outside use.
func PlanOf(d Set) plan.Handle { return d.relation().Handle() }

// FromPlan is for package table. It takes an internal type, and is not for outside use.
func FromPlan(h plan.Handle) DataSet[Row] { return DataSet[Row]{typed.FromHandle(h)} }
