package chain

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/memory"
)

// numaNode is a node with those of its CPUs that the process may use.
type numaNode struct {
	id   int
	cpus []int
}

// readNodes returns the nodes on which the process may run. A kernel without
// NUMA gives one, and a system that is not Linux gives none.
func readNodes(root fs.FS) []numaNode {
	status, _ := fs.ReadFile(root, "proc/self/status") // describes the main thread, which is never pinned
	_, list, _ := strings.Cut(string(status), "Cpus_allowed_list:")
	allowed := parseIDList(list)
	if online := readIDList(root, "sys/devices/system/cpu/online"); online != nil {
		allowed = intersect(allowed, online)
	}
	var nodes []numaNode
	for _, id := range readIDList(root, "sys/devices/system/node/online") {
		if cpus := intersect(readIDList(root, fmt.Sprintf("sys/devices/system/node/node%d/cpulist", id)), allowed); len(cpus) > 0 {
			nodes = append(nodes, numaNode{id, cpus})
		}
	}
	if nodes == nil && len(allowed) > 0 {
		return []numaNode{{memory.AnyNode, allowed}}
	}
	return nodes
}

// placement is a CPU's place in the order in which slots take them.
type placement struct {
	node     numaNode
	cpu      int
	sibling  int     // 0 for the first usable thread of a physical core
	progress float64 // how far through its node's CPUs of that sibling rank it is
}

// placementOrder lists physical cores before SMT siblings, and interleaves the
// nodes so that every prefix takes from each in proportion.
func placementOrder(root fs.FS, nodes []numaNode) []placement {
	var order []placement
	for _, node := range nodes {
		ranks := map[int][]int{}
		for _, cpu := range node.cpus {
			siblings := readIDList(root, fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
			rank := max(slices.Index(intersect(siblings, node.cpus), cpu), 0)
			ranks[rank] = append(ranks[rank], cpu)
		}
		for rank, cpus := range ranks {
			for i, cpu := range cpus {
				order = append(order, placement{node, cpu, rank, (float64(i) + 0.5) / float64(len(cpus))})
			}
		}
	}
	slices.SortFunc(order, func(a, b placement) int {
		return cmp.Or(cmp.Compare(a.sibling, b.sibling), cmp.Compare(a.progress, b.progress), cmp.Compare(a.node.id, b.node.id))
	})
	return order
}

// intersect keeps, in place, the ids that are also in the ascending list.
func intersect(ids, ascending []int) []int {
	return slices.DeleteFunc(ids, func(id int) bool {
		_, found := slices.BinarySearch(ascending, id)
		return !found
	})
}

// readIDList returns nil for a file that cannot be read.
func readIDList(root fs.FS, name string) []int {
	text, _ := fs.ReadFile(root, name)
	return parseIDList(string(text))
}

// parseIDList reads a line such as "0-3,8". It returns nil for anything else.
func parseIDList(text string) []int {
	line, _, _ := strings.Cut(text, "\n")
	var ids []int
	for span := range strings.SplitSeq(strings.TrimSpace(line), ",") {
		from, to, _ := strings.Cut(span, "-")
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		if firstErr != nil || lastErr != nil {
			return nil
		}
		for id := first; id <= last; id++ {
			ids = append(ids, int(id))
		}
	}
	return ids
}
