package spread

// Placement says which worker runs subtask i of every step. Slots are dealt to the workers in turn, so a step
// with as many subtasks as there are workers has one on each. A nil Placement runs everything here.
type Placement struct {
	owners        []int // by slot
	self, workers int
}

// Place returns the placement of an epoch.
func Place(workers []Worker, self int) *Placement {
	p := &Placement{self: self, workers: len(workers)}
	for round, dealt := 0, true; dealt; round++ {
		dealt = false
		for i, w := range workers {
			if round < w.Slots {
				p.owners, dealt = append(p.owners, i), true
			}
		}
	}
	return p
}

// Slots returns the slots of all workers together.
func (p *Placement) Slots() int { return len(p.owners) }

// Owner returns the worker that runs a subtask.
func (p *Placement) Owner(subtask int) int { return p.owners[subtask%len(p.owners)] }

// Here reports whether this worker runs a subtask.
func (p *Placement) Here(subtask int) bool { return p == nil || p.Owner(subtask) == p.self }

// Count returns how many of the first so many subtasks run here. For one that does, it is its index among them.
func (p *Placement) Count(subtasks int) (here int) {
	if p == nil {
		return subtasks
	}
	for subtask := range subtasks {
		if p.Here(subtask) {
			here++
		}
	}
	return here
}

// Holders returns how many workers have subtasks of a step. They are the first so many.
func (p *Placement) Holders(parallelism int) int { return min(parallelism, p.workers) }
