package chain

import (
	"io/fs"
	"os"

	"github.com/millrace/millrace/memory"
)

// Pinning says how slots are tied to CPUs.
type Pinning uint8

const (
	// PinAuto ties each slot to a NUMA node when the process may run on several.
	PinAuto Pinning = iota
	// PinCore ties each slot to one CPU, using all physical cores before their SMT siblings.
	PinCore
	// PinOff leaves placement to the system.
	PinOff
)

// Slot is where one parallel slice of a job runs.
type Slot struct {
	Node int   // the NUMA node of its memory, or memory.AnyNode
	CPUs []int // nil when it is not pinned
}

// Slots places n slots on the CPUs that the process may use, spread over the
// NUMA nodes in proportion to their CPUs. More slots than CPUs wrap around.
// Slots are unpinned where the system does not describe its CPUs as Linux does.
func Slots(n int, pinning Pinning) []Slot { return place(os.DirFS("/"), n, pinning) }

func place(root fs.FS, n int, pinning Pinning) []Slot {
	var nodes []numaNode
	if pinning != PinOff {
		nodes = readNodes(root)
	}
	var order []placement
	if pinning == PinCore || len(nodes) > 1 {
		order = placementOrder(root, nodes)
	}
	slots := make([]Slot, n)
	for i := range slots {
		slots[i].Node = memory.AnyNode
		if len(order) == 0 {
			continue
		}
		p := order[i%len(order)]
		if len(nodes) > 1 {
			slots[i].Node = p.node.id
		}
		if slots[i].CPUs = p.node.cpus; pinning == PinCore {
			slots[i].CPUs = []int{p.cpu}
		}
	}
	return slots
}

// Pin ties the calling goroutine to the slot's CPUs for the rest of its life.
// Call it first in a task's own goroutine: the thread ends with the goroutine,
// and so no affinity is left in the process. Where the system refuses, the
// goroutine runs unpinned.
func (s Slot) Pin() {
	if len(s.CPUs) > 0 {
		pinThread(s.CPUs)
	}
}
