package memory

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// assumedMemory stands in for the physical memory of a system that does not tell.
const assumedMemory = 2 << 30

// DefaultLimit returns half of the memory that the process can use: the least
// of the machine's and, on Linux, the limits of its cgroup and that one's parents.
func DefaultLimit() int64 { return defaultLimit(os.DirFS("/"), physicalMemory()) }

func defaultLimit(root fs.FS, physical int64) int64 {
	if physical <= 0 {
		physical = assumedMemory
	}
	return min(physical, cgroupLimit(root)) / 2
}

// cgroupLimit returns the tightest limit, or math.MaxInt64 if there is none.
func cgroupLimit(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	mounts := readText(root, "/proc/self/mountinfo")
	for line := range strings.Lines(readText(root, "/proc/self/cgroup")) {
		// id:controllers:path, where version 2 has no controllers.
		entry := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(entry) < 3 || entry[1] != "" && !listsMemory(entry[1]) {
			continue
		}
		for _, dir := range cgroupDirs(mounts, entry[2], entry[1] == "") {
			for _, name := range []string{"memory.max", "memory.high", "memory.limit_in_bytes"} {
				limit = min(limit, parseLimit(readText(root, path.Join(dir, name))))
			}
			if entry[1] != "" {
				// Version 1 also tells the limit of parents that a container cannot see.
				_, stat, _ := strings.Cut(readText(root, path.Join(dir, "memory.stat")), "hierarchical_memory_limit ")
				limit = min(limit, parseLimit(stat))
			}
		}
	}
	return limit
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// cgroupDirs returns the folders of a cgroup and of those of its parents that are mounted.
func cgroupDirs(mounts, group string, version2 bool) []string {
	var dirs []string
	for line := range strings.Lines(mounts) {
		// id parent device root mount-point options... - type source options
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		if version2 && system[0] != "cgroup2" || !version2 && (system[0] != "cgroup" || !listsMemory(system[2])) {
			continue
		}
		top, point := unescapeMount.Replace(mount[3]), unescapeMount.Replace(mount[4])
		dirs = append(dirs, point)
		if below, ok := strings.CutPrefix(group, strings.TrimSuffix(top, "/")+"/"); ok && fs.ValidPath(below) {
			for ; below != "."; below = path.Dir(below) {
				dirs = append(dirs, path.Join(point, below))
			}
		}
	}
	return dirs
}

func listsMemory(controllers string) bool {
	return slices.Contains(strings.Split(controllers, ","), "memory")
}

// parseLimit reads the number on the first line. Anything else, such as "max", is no limit.
func parseLimit(text string) int64 {
	line, _, _ := strings.Cut(text, "\n")
	if n, err := strconv.ParseInt(line, 10, 64); err == nil && n > 0 {
		return n
	}
	return math.MaxInt64
}

// readText returns nothing for a file that cannot be read.
func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return string(text)
}
