//go:build linux

package memory

import (
	"io/fs"
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestPagesPreferTheirAccountsNode(t *testing.T) {
	if checked {
		t.Skip("checked builds keep pages on the heap")
	}
	const byDefault, preferred, ofAddress = 0, 1, 2
	type policy struct {
		mode  int32
		nodes [16]uint64
	}
	policyOf := func(page []byte) (p policy) {
		_, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&p.mode)), uintptr(unsafe.Pointer(&p.nodes)),
			uintptr(64*len(p.nodes)), uintptr(unsafe.Pointer(&page[len(page)-1])), ofAddress, 0)
		if errno != 0 {
			t.Skipf("the system has no memory policies: %v", errno)
		}
		return p
	}
	allocate := func(node int) (*Account, []byte) {
		a := NewBudget(64*mib).NewAccount("a", node)
		t.Cleanup(a.Close)
		return a, a.Alloc(2 * mib)
	}
	a, page := allocate(0)
	onFirstNode := policy{preferred, [16]uint64{1}}
	require.Equal(t, onFirstNode, policyOf(page))
	require.Equal(t, onFirstNode, policyOf(a.Grow(page, 8*mib)))
	for _, absent := range []int{AnyNode, 1000, 1 << 20} {
		_, page := allocate(absent)
		require.Equal(t, policy{mode: byDefault}, policyOf(page))
	}
}

func TestSpillFilesArePrivateAndHaveNoName(t *testing.T) {
	for _, create := range []func(string) (*os.File, error){createUnnamed, createAndUnlink} {
		dir := t.TempDir()
		file, err := create(dir)
		require.NoError(t, err)
		info, err := file.Stat()
		require.NoError(t, err)
		require.Equal(t, fs.FileMode(0o600), info.Mode())
		names, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, names)
		require.NoError(t, file.Close())
	}
}

func TestAFullDiskIsNamedWithTheRemedy(t *testing.T) {
	for _, data := range [][]byte{noise(1, kib), repetitive(kib)} {
		f := openSpillFile(t)
		var err error
		f.file, err = os.OpenFile("/dev/full", os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = f.Write(data)
		require.EqualError(t, err,
			"cannot spill to the folder "+f.dir+": no space left on device; choose another with engine.SpillDir, or raise the memory budget")
	}
}
