package plan

import (
	"strings"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// Over adds columns that depend on the other rows of each row's partition.
type Over struct {
	spec.Over
	// Limit, if not 0, says that only the rows up to this rank are used. With Dense it is a dense rank.
	Limit int
	Dense bool
}

func (o Over) Describe([]vector.Schema) (string, string) {
	var parts []string
	if len(o.Partition) > 0 {
		parts = append(parts, "by ["+Names(o.Input, o.Partition)+"]")
	}
	if len(o.Order) > 0 {
		parts = append(parts, "in order ["+OrderNames(o.Input, o.Order)+"]")
	}
	for _, call := range o.Calls {
		parts = append(parts, call.Name+"("+Names(o.Input, call.Args)+")")
	}
	return "Over", strings.Join(parts, ", ")
}
