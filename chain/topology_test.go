package chain

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/memory"
)

// machine returns the files that describe these nodes' CPUs and these cores' threads.
func machine(allowed string, nodes []string, cores ...string) fstest.MapFS {
	root := fstest.MapFS{}
	write := func(name, text string) { root[name] = &fstest.MapFile{Data: []byte(text + "\n")} }
	write("proc/self/status", "Cpus_allowed:\tff\nCpus_allowed_list:\t"+allowed+"\nMems_allowed_list:\t0")
	for id, cpus := range nodes {
		write("sys/devices/system/node/online", fmt.Sprintf("0-%d", id))
		write(fmt.Sprintf("sys/devices/system/node/node%d/cpulist", id), cpus)
	}
	for _, core := range cores {
		for _, cpu := range parseIDList(core) {
			write(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu), core)
		}
	}
	return root
}

func TestSlotsFollowTheTopology(t *testing.T) {
	on := func(node int, cpus ...int) Slot { return Slot{node, cpus} }
	const unbound = memory.AnyNode
	free := on(unbound)
	one, two, four := []string{"0-3"}, []string{"0-1,4-5", "2-3,6-7"}, []string{"0-1", "2-3", "4-5", "6-7"}
	twoWithSMT := machine("0-7", two, "0,4", "1,5", "2,6", "3,7")
	offline := machine("0-63", nil)
	offline["sys/devices/system/cpu/online"] = &fstest.MapFile{Data: []byte("0,2\n")}

	for _, c := range []struct {
		name    string
		root    fstest.MapFS
		pinning Pinning
		want    []Slot
	}{
		{"one node is not pinned", machine("0-3", one), PinAuto, []Slot{free, free}},
		{"off", twoWithSMT, PinOff, []Slot{free, free}},
		{"not Linux", fstest.MapFS{}, PinCore, []Slot{free, free}},
		{"garbled files", machine("x-3", []string{"3-", "?"}), PinCore, []Slot{free}},
		{"two nodes alternate", twoWithSMT, PinAuto, []Slot{on(0, 0, 1, 4, 5), on(1, 2, 3, 6, 7), on(0, 0, 1, 4, 5)}},
		{"four nodes", machine("0-7", four), PinAuto, []Slot{on(0, 0, 1), on(1, 2, 3), on(2, 4, 5), on(3, 6, 7), on(0, 0, 1)}},
		{"in proportion", machine("0-7", []string{"0-5", "6-7"}), PinAuto,
			[]Slot{on(0, 0, 1, 2, 3, 4, 5), on(0, 0, 1, 2, 3, 4, 5), on(1, 6, 7), on(0, 0, 1, 2, 3, 4, 5)}},
		{"the cpuset leaves nodes out", machine("1,6", four), PinAuto, []Slot{on(0, 1), on(3, 6), on(0, 1)}},
		{"the cpuset leaves one node", machine("2-3", four), PinAuto, []Slot{free, free}},
		{"a node has no CPU", machine("0-1", []string{"0", "", "1"}), PinAuto, []Slot{on(0, 0), on(2, 1), on(0, 0)}},
		{"cores before siblings, then wrapping", machine("0-3", one, "0-1", "2-3"), PinCore,
			[]Slot{on(unbound, 0), on(unbound, 2), on(unbound, 1), on(unbound, 3), on(unbound, 0)}},
		{"a sibling alone in the cpuset is a core", machine("0-1,3", one, "0-1", "2-3"), PinCore,
			[]Slot{on(unbound, 0), on(unbound, 3), on(unbound, 1)}},
		{"cores across nodes", twoWithSMT, PinCore, []Slot{on(0, 0), on(1, 2), on(0, 1), on(1, 3), on(0, 4), on(1, 6)}},
		{"no NUMA, and CPUs offline", offline, PinCore, []Slot{on(unbound, 0), on(unbound, 2), on(unbound, 0)}},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, place(c.root, len(c.want), c.pinning)) })
	}
}

func FuzzParseIDList(f *testing.F) {
	f.Add("0-3,8\n")
	f.Add("7-2,,65536")
	f.Fuzz(func(t *testing.T, text string) {
		for _, id := range parseIDList(text[:min(len(text), 64)]) {
			if id < 0 || id >= 1<<16 {
				t.Fatalf("id %d", id)
			}
		}
	})
}
