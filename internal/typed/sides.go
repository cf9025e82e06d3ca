package typed

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/plan"
)

// Sides numbers the side outputs that a program reads of one operation. It is safe for concurrent use.
type Sides struct {
	mu    sync.Mutex
	sides []side
}

type side struct {
	name    string
	records reflect.Type
	node    *plan.Node
}

// Node returns the node of a side output, which newNode makes the first time.
func (s *Sides) Node(name string, records reflect.Type, newNode func(port int) *plan.Node) (*plan.Node, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	port, err := s.find(name, records)
	if err != nil {
		return nil, err
	}
	if port == 0 {
		port = len(s.sides) + 1
		s.sides = append(s.sides, side{name, records, newNode(port)})
	}
	return s.sides[port-1].node, nil
}

// Port returns the number of a side output, or 0 if nothing reads it.
func (s *Sides) Port(name string, records reflect.Type) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(name, records)
}

func (s *Sides) find(name string, records reflect.Type) (int, error) {
	i := slices.IndexFunc(s.sides, func(known side) bool { return known.name == name })
	if i >= 0 && s.sides[i].records != records {
		return 0, fmt.Errorf("the tag %q has the types %s and %s; give each its own name", name, s.sides[i].records, records)
	}
	return i + 1, nil
}
