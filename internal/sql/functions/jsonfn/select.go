package jsonfn

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"

	"github.com/millrace/millrace/internal/convert"
)

// A path may visit this many nodes, and as many again for each of the document's.
const baseVisits, visitsPerNode = 1 << 20, 64

var (
	errNotJSON = errors.New("the text is not valid JSON")
	errNoValue = errors.New("the path finds no value")
	errCostly  = errors.New("the JSON path visits each value too many times; use fewer `..` steps")
)

// selector applies paths to documents, and keeps the last path that it parsed.
type selector struct {
	document
	source  string
	path    *path
	pathErr error

	found  []int32
	missed bool
	visits int // left
}

// find returns the node that a path selects in a text, or none if a lax path finds nothing or
// null. A path that can select several gives an array. fault is for ON ERROR to handle.
func (s *selector) find(doc, source []byte) (at int32, fault, err error) {
	if s.path == nil || s.source != string(source) {
		s.source = string(source)
		s.path, s.pathErr = parsePath(s.source)
	}
	switch valid := s.parse(doc); {
	case s.pathErr != nil && !errors.Is(s.pathErr, errPathSyntax):
		return none, nil, s.pathErr
	case !valid && s.path.lax:
		return none, nil, nil
	case !valid:
		return none, errNotJSON, nil
	case s.pathErr != nil:
		return none, s.pathErr, nil
	case s.nodes[0].kind == null:
		return none, errNoValue, nil
	}
	s.found, s.missed, s.visits = s.found[:0], false, baseVisits+visitsPerNode*len(s.nodes)
	switch s.walk(s.path, 0, 0); {
	case s.visits < 0:
		return none, nil, errCostly
	case s.path.definite < len(s.path.steps) && (s.path.lax || !s.missed):
		return s.collect(array, s.found), nil, nil
	case len(s.found) > 0 && s.nodes[s.found[0]].kind != null:
		return s.found[0], nil, nil
	case s.path.lax:
		return none, nil, nil
	}
	return none, errNoValue, nil
}

// walk adds to found what the steps from the ith on select at a node.
func (s *selector) walk(p *path, i int, at int32) {
	if s.visits--; s.visits < 0 {
		return
	}
	if i == len(p.steps) {
		s.found = append(s.found, at)
		return
	}
	step, base := &p.steps[i], len(s.stack)
	if step.kind == everyLevel {
		s.walk(p, i+1, at)
		for child := s.nodes[at].first; child != none; child = s.nodes[child].next {
			if s.nodes[child].kind >= array {
				s.walk(p, i, child)
			}
		}
		return
	}
	selected, applies := s.apply(step, at)
	s.missed = s.missed || !applies && i <= p.definite && p == s.path
	if applies && len(step.names) > 1 && i == len(p.steps)-1 {
		s.found = append(s.found, s.collect(object, selected))
		selected = nil
	}
	for _, child := range selected {
		s.walk(p, i+1, child)
	}
	s.stack = s.stack[:base]
}

// apply returns, on the stack, the nodes that a step selects, and whether the step suits the node.
func (s *selector) apply(step *step, at int32) (selected []int32, applies bool) {
	k, children := s.nodes[at].kind, s.pushChildren(at)
	base := len(s.stack)
	switch step.kind {
	case byName:
		for _, name := range step.names {
			for i := len(children) - 1; i >= 0 && k == object; i-- {
				if string(s.nodes[children[i]].key) == name {
					s.stack = append(s.stack, children[i])
					break
				}
			}
		}
		return s.stack[base:], len(s.stack) > base || k == object && len(step.names) > 1
	case byIndex:
		for _, index := range step.indexes {
			if i := fromStart(index, len(children)); 0 <= i && i < len(children) && k == array {
				s.stack = append(s.stack, children[i])
			}
		}
		return s.stack[base:], k == array
	case byRange:
		from, to := max(fromStart(step.indexes[0], len(children)), 0), min(fromStart(step.indexes[1], len(children)), len(children))
		if k != array || from >= to {
			return nil, k == array
		}
		return children[from:to], true
	case byFilter:
		if k == object {
			s.stack = append(s.stack, at)
			children = s.stack[base:]
		}
		selected = children[:0]
		for _, child := range children {
			if s.holds(step.filter, child) {
				selected = append(selected, child)
			}
		}
		return selected, k >= array
	case sizeOf:
		if start := len(s.scratch); k >= array {
			s.scratch = strconv.AppendInt(s.scratch, int64(len(children)), 10)
			s.stack = append(s.stack, s.add(number, nil, s.scratch[start:]))
		}
		return s.stack[base:], k >= array
	}
	return children, true
}

func fromStart(index, length int) int {
	if index < 0 {
		return index + length
	}
	return index
}

// operand returns the first value of a filter's path, or its constant.
func (s *selector) operand(c *condition, at int32) (value node, exists bool) {
	if c.path == nil {
		return c.constant, true
	}
	if !c.path.relative {
		at = 0
	}
	base := len(s.found)
	if s.walk(c.path, 0, at); len(s.found) > base {
		value, exists = s.nodes[s.found[base]], true
	}
	s.found = s.found[:base]
	return value, exists
}

func (s *selector) holds(c *condition, at int32) bool {
	switch c.operator {
	case "":
		_, exists := s.operand(c, at)
		return exists
	case "!":
		return !s.holds(c.left, at)
	case "&&":
		return s.holds(c.left, at) && s.holds(c.right, at)
	case "||":
		return s.holds(c.left, at) || s.holds(c.right, at)
	}
	a, aExists := s.operand(c.left, at)
	b, bExists := s.operand(c.right, at)
	if !aExists || !bExists || a.kind != b.kind || a.kind >= array {
		return c.operator == "!="
	}
	order := bytes.Compare(a.value, b.value)
	if a.kind == number {
		order = compareNumbers(a.value, b.value)
	}
	switch c.operator {
	case "==":
		return order == 0
	case "!=":
		return order != 0
	}
	return a.kind >= number && (order < 0 && c.operator[0] == '<' || order > 0 && c.operator[0] == '>' || order == 0 && len(c.operator) == 2)
}

// compareNumbers is exact for integers of 64 bits.
func compareNumbers(a, b []byte) int {
	m, errA := convert.ParseInt[int64](a)
	n, errB := convert.ParseInt[int64](b)
	if errA == nil && errB == nil {
		return cmp.Compare(m, n)
	}
	x, _ := convert.ParseFloat64(a)
	y, _ := convert.ParseFloat64(b)
	return cmp.Compare(x, y)
}
