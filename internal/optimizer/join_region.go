package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// tableSet holds a bit for each table of a region.
type tableSet uint64

const maxTables = 64

func (s tableSet) contains(t tableSet) bool { return s&t == t }

// region is a tree of joins that may run in any order, taken apart. Its
// expressions read the columns of all its tables, put end to end.
type region struct {
	tables     []table
	schema     vector.Schema
	owner      []tableSet // by column
	classes    [][]int    // of columns that are equal
	conditions []condition
	// last can fail, so they wait for all the joins, where they see no row that they would not have seen.
	last   []*scalar.Expr
	output []int
}

// table is an input of a region.
type table struct {
	node  *plan.Node
	first int // column
	// test is set if the table is the right side of a semi or anti join, which
	// can be applied to any part of the region that has the tables in needs.
	test  *spec.Join
	needs tableSet
}

type condition struct {
	expr   *scalar.Expr
	tables tableSet
	halves [2]tableSet // of an equality that can be a key
}

// reorderable reports whether a node is a join that may be taken apart.
func reorderable(n *plan.Node) bool {
	op, ok := n.Op.(plan.Join)
	if !ok || op.Hint != plan.OptimizerChooses || n.Name != "" || n.Parallelism != 0 || readsSolution(n) {
		return false
	}
	if op.Condition != nil && eval.CanFail(op.Condition) {
		// Without keys, the condition may be what saves a cross product.
		return op.Kind == spec.Inner && len(op.LeftKeys) > 0 && !op.Condition.Has(scalar.User)
	}
	return slices.Contains([]spec.JoinKind{spec.Inner, spec.LeftSemi, spec.LeftAnti, spec.LeftNotIn}, op.Kind)
}

// leadsToJoin reports whether a node belongs to the region of its consumer.
func (g *graph) leadsToJoin(n *plan.Node) bool {
	for g.absorbable(n) {
		switch op := n.Op.(type) {
		case plan.Project:
			if !onlyColumns(op.Exprs) {
				return false
			}
		case plan.Filter:
			if op.Condition.Has(scalar.User) { // such as RAND, which must be asked once for each row here
				return false
			}
		default:
			return reorderable(n)
		}
		n = n.Inputs[0]
	}
	return false
}

// regionAt takes apart the joins that end in root, and lists the nodes that it absorbed.
func (g *graph) regionAt(root *plan.Node) (r *region, absorbed []*plan.Node) {
	r = &region{}
	joins := 0
	// visit returns the region's column for each of the node's.
	var visit func(n *plan.Node) []int
	visit = func(n *plan.Node) []int {
		if n != root && (!g.leadsToJoin(n) || joins == maxTables-1) {
			return r.addTable(n)
		}
		absorbed = append(absorbed, n)
		op, isJoin := n.Op.(plan.Join)
		if isJoin {
			joins++
		}
		left := visit(n.Inputs[0])
		switch other := n.Op.(type) {
		case plan.Project:
			return mapSlice(other.Exprs, func(e *scalar.Expr) int { return left[e.Index] })
		case plan.Filter:
			r.addConditions(other.Condition, left)
			return left
		}
		if op.Kind != spec.Inner {
			r.addTest(op.Join, left, r.addTable(n.Inputs[1]))
			return pick(left, op.Output)
		}
		right := visit(n.Inputs[1])
		for i, key := range op.LeftKeys {
			r.equate(left[key], right[op.RightKeys[i]])
		}
		both := slices.Concat(left, right)
		r.addConditions(op.Condition, both)
		return pick(both, op.Output)
	}
	r.output = visit(root)
	return r, absorbed
}

func (r *region) addTable(n *plan.Node) (columns []int) {
	columns = plan.Span(len(r.schema), len(n.Schema))
	r.owner = append(r.owner, slices.Repeat([]tableSet{1 << len(r.tables)}, len(columns))...)
	r.tables = append(r.tables, table{node: n, first: len(r.schema)})
	r.schema = append(r.schema, n.Schema...)
	return columns
}

// addTest makes the latest table the right side of a semi or anti join.
func (r *region) addTest(j spec.Join, left, right []int) {
	last, both := len(r.tables)-1, slices.Concat(left, right)
	test := &spec.Join{Kind: j.Kind, LeftKeys: pick(left, j.LeftKeys), RightKeys: pick(right, j.RightKeys)}
	if j.Condition != nil {
		test.Condition = j.Condition.Remap(func(c int) int { return both[c] })
	}
	r.tables[last].test, r.tables[last].needs = test, r.tablesOf(testedColumns(test))&^(1<<last)
}

func testedColumns(test *spec.Join) []int {
	return union(test.LeftKeys, test.RightKeys, scalar.Columns(conjunctsOf(test.Condition)...))
}

func (r *region) addConditions(all *scalar.Expr, columns []int) {
	for _, e := range conjunctsOf(all) {
		e = e.Remap(func(c int) int { return columns[c] })
		c := condition{expr: e, tables: r.tablesOf(scalar.Columns(e))}
		if canBeKey(e) {
			c.halves = [2]tableSet{r.tablesOf(scalar.Columns(e.Args[0])), r.tablesOf(scalar.Columns(e.Args[1]))}
		}
		if eval.CanFail(e) || c.tables == 0 {
			r.last = append(r.last, e)
		} else {
			r.conditions = append(r.conditions, c)
		}
	}
}

// equate puts two columns in one class. Two columns of one table get a condition instead,
// so that each class has at most one column of a table.
func (r *region) equate(a, b int) {
	classOf := func(c int) []int {
		if i := slices.IndexFunc(r.classes, func(class []int) bool { return slices.Contains(class, c) }); i >= 0 {
			class := r.classes[i]
			r.classes = slices.Delete(r.classes, i, i+1)
			return class
		}
		return []int{c}
	}
	class := classOf(a)
	if !slices.Contains(class, b) {
		for _, c := range classOf(b) {
			if twin := slices.IndexFunc(class, func(member int) bool { return r.owner[member] == r.owner[c] }); twin < 0 {
				class = append(class, c)
			} else {
				args := plan.ColumnsOf(r.schema, []int{class[twin], c})
				equal := &scalar.Expr{Op: scalar.Call, Name: scalar.Equal, Args: args, Type: vector.Bool.Type(), Nullable: true}
				r.conditions = append(r.conditions, condition{expr: equal, tables: r.owner[c]})
			}
		}
	}
	r.classes = append(r.classes, class)
}

func (r *region) tablesOf(columns []int) (set tableSet) {
	for _, c := range columns {
		set |= r.owner[c]
	}
	return set
}

// keysBetween returns a pair of columns for each class that two parts share. It
// takes them from as few tables as it can, so that a composite key is seen as one.
func (r *region) keysBetween(left, right tableSet) (leftKeys, rightKeys []int) {
	var shared []tableSet
	var classes [][]int
	for _, class := range r.classes {
		if tables := r.tablesOf(class); tables&left != 0 && tables&right != 0 {
			shared, classes = append(shared, tables), append(classes, class)
		}
	}
	memberIn := func(class []int, part tableSet) (best int) {
		most := 0
		for _, c := range class {
			uses := 0
			for _, tables := range shared {
				if tables&r.owner[c]&part != 0 {
					uses++
				}
			}
			if uses > most {
				best, most = c, uses
			}
		}
		return best
	}
	for _, class := range classes {
		leftKeys, rightKeys = append(leftKeys, memberIn(class, left)), append(rightKeys, memberIn(class, right))
	}
	return leftKeys, rightKeys
}

// spans reports whether the condition first applies where two parts are joined.
func (c condition) spans(left, right tableSet) bool {
	return (left | right).contains(c.tables) && !left.contains(c.tables) && !right.contains(c.tables)
}

// build returns the plan of a part, and the region's column for each of its own.
func (r *region) build(p *part, site string) (n *plan.Node, columns []int) {
	var conditions []*scalar.Expr
	if p.left == nil {
		t := r.tables[p.table]
		columns = plan.Span(t.first, len(t.node.Schema))
		for _, c := range r.conditions {
			if c.tables == p.tables {
				conditions = append(conditions, c.expr.Remap(positionIn(columns)))
			}
		}
		return plan.NewFilter(t.node, conditions...), columns
	}
	left, leftColumns := r.build(p.left, site)
	right, rightColumns := r.build(p.right, site)
	columns = slices.Concat(leftColumns, rightColumns)
	var j spec.Join
	if test := p.right.test; test != nil {
		j, conditions = *test, conjunctsOf(test.Condition)
	} else {
		j.LeftKeys, j.RightKeys = r.keysBetween(p.left.tables, p.right.tables)
		for _, c := range r.conditions {
			if c.spans(p.left.tables, p.right.tables) {
				conditions = append(conditions, c.expr)
			}
		}
	}
	j.Left, j.Right = left.Schema, right.Schema
	j.LeftKeys, j.RightKeys = mapSlice(j.LeftKeys, positionIn(leftColumns)), mapSlice(j.RightKeys, positionIn(rightColumns))
	j.Condition = scalar.Conjoin(mapSlice(conditions, func(e *scalar.Expr) *scalar.Expr { return e.Remap(positionIn(columns)) }))
	if j.Kind != spec.Inner {
		columns = leftColumns
	}
	j.Output = plan.Span(0, len(columns))
	return &plan.Node{Op: plan.Join{Join: j}, Inputs: []*plan.Node{left, right}, Schema: r.schema.Select(columns), Site: site}, columns
}
