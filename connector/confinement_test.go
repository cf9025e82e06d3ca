package connector

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAConfinementFollowsSymlinksAndTheNearestEntry(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"open/plain", "open/linked", "open/server/shared", "opening", "outside"} {
		require.NoError(t, os.MkdirAll(folder, 0o777))
	}
	root, err := os.Getwd()
	require.NoError(t, err)
	for link, target := range map[string]string{"open/linked/out": "outside", "open/broken": "outside/absent", "open/in": "open/plain", "open/plain/loop": "open/plain"} {
		if err := os.Symlink(filepath.Join(root, target), link); err != nil {
			t.Skip("this system has no symlinks: ", err)
		}
	}
	c := &Confinement{Writable: []string{"open", "s3://bucket/team"}, Readable: []string{"open/server/shared"}, Hidden: []string{"open/server"}}
	for address, want := range map[string]permission{
		"open/plain": mayWrite, "open/new/deeper": mayWrite, "open/in/x": mayWrite, "open/*.csv": mayWrite, "s3://bucket/team/x": mayWrite,
		"file:open/plain": mayWrite, "file://" + filepath.ToSlash(root) + "/open/plain": mayWrite,
		"open": mayRead, "open/linked": mayRead, "open/server/shared/x": mayRead,
		"open/server": mayNothing, "open/server/x": mayNothing, "opening": mayNothing, "outside": mayNothing, "*": mayNothing, "-": mayNothing, "": mayNothing,
		"open/linked/out": mayNothing, "open/linked/out/new": mayNothing, "open/broken": mayNothing, "open/linked/out/../open/plain": mayNothing,
		"file://" + filepath.ToSlash(root) + "/outside": mayNothing, "s3://bucket/teams": mayNothing, "s3://bucket/team/../x": mayNothing,
	} {
		assert.Equal(t, want >= mayRead, c.CheckRead(address) == nil, "reading %q", address)
		assert.Equal(t, want == mayWrite, c.CheckWrite(address) == nil, "writing %q", address)
	}
	var none *Confinement
	assert.NoError(t, none.CheckWrite("outside"))
	assert.ErrorContains(t, new(Confinement).CheckRead("open"), "allowed no folder")
}
