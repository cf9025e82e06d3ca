package memory

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestDefaultLimitIsHalfOfTheTightestLimit(t *testing.T) {
	const (
		physical  = 8 << 30
		limit     = "268435456\n"
		unlimited = "9223372036854771712\n"
		v2        = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
		v1        = "35 30 0:31 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n36 30 0:32 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
	)
	type files = map[string]string
	for _, c := range []struct {
		name, groups, mounts string
		files                files
		want                 int64
	}{
		{"no cgroups", "", "", nil, physical / 2},
		{"v2", "0::/a/b\n", v2, files{"a/b/memory.max": limit, "a/memory.max": "max\n"}, 128 * mib},
		{"v2 under a limited parent", "0::/a/b\n", v2, files{"a/b/memory.max": "max\n", "a/memory.max": limit}, 128 * mib},
		{"v2 memory.high", "0::/a\n", v2, files{"a/memory.max": "1073741824\n", "a/memory.high": limit}, 128 * mib},
		{"v2 sibling", "0::/a\n", v2, files{"a/memory.max": "max\n", "b/memory.max": limit}, physical / 2},
		{"v2 above the machine", "0::/a\n", v2, files{"a/memory.max": "99999999999\n"}, physical / 2},
		{"v2 container", "0::/\n", v2, files{"memory.max": limit}, 128 * mib},
		{"v2 outside its namespace", "0::/../x\n", v2, files{"memory.max": limit}, 128 * mib},
		{"v1", "5:cpu:/c\n4:memory:/a\n", v1, files{"memory/a/memory.limit_in_bytes": limit, "memory/memory.limit_in_bytes": unlimited}, 128 * mib},
		{"v1 unlimited", "4:memory:/a\n", v1, files{"memory/a/memory.limit_in_bytes": unlimited}, physical / 2},
		{"v1 under a hidden parent", "4:memory:/\n", v1,
			files{"memory/memory.limit_in_bytes": unlimited, "memory/memory.stat": "cache 1\nhierarchical_memory_limit " + limit + "total_rss 2\n"}, 128 * mib},
		{"v1 container", "4:cpu,memory:/docker/x/job\n", "36 30 0:32 /docker/x /sys/fs/cgroup/m ro - cgroup cgroup rw,cpu,memory\n",
			files{"m/memory.limit_in_bytes": unlimited, "m/job/memory.limit_in_bytes": limit}, 128 * mib},
		{"v1 beside v2", "4:memory:/a\n0::/a\n", v2 + v1, files{"memory/a/memory.limit_in_bytes": limit}, 128 * mib},
		{"odd names", "0::/a:b\n", `30 22 0:26 / /sys/fs/cgroup/my\040groups rw - cgroup2 none rw`, files{"my groups/a:b/memory.max": limit}, 128 * mib},
		{"garbled", "junk\n0::/a\n", "1 - \n" + v2, files{"a/memory.max": "-5\n", "memory.max": ""}, physical / 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}, "proc/self/mountinfo": {Data: []byte(c.mounts)}}
			for name, text := range c.files {
				root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text)}
			}
			require.Equal(t, c.want, defaultLimit(root, physical))
		})
	}
	require.EqualValues(t, assumedMemory/2, defaultLimit(fstest.MapFS{}, 0))
	require.Greater(t, DefaultLimit(), int64(mib))
}
