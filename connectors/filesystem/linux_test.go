//go:build linux

package filesystem_test

import (
	"context"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/text"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func TestSymlinksAreFollowedAndModesKept(t *testing.T) {
	enter(t, map[string]string{"real/out.csv": "old"})
	require.NoError(t, os.Chmod("real/out.csv", 0o662))
	require.NoError(t, os.Symlink("real/out.csv", "link.csv"))
	require.NoError(t, os.Symlink(".", "real/loop"))
	require.NoError(t, write(filesystem.Sink("link.csv", csv.Format(), filesystem.Overwrite()), pair(1, "a")))
	require.Equal(t, []string{"1|a"}, read(t, filesystem.Source("real", csv.Format())))
	info, err := os.Stat("real/out.csv")
	require.NoError(t, err)
	require.EqualValues(t, 0o662, info.Mode())
}

func TestDevicesAreWrittenDirectly(t *testing.T) {
	require.NoError(t, write(filesystem.Sink("/dev/null", csv.Format()), pair(1, "a")))
	require.EqualError(t, write(filesystem.Sink("/dev/full", csv.Format()), pair(1, "a")), "cannot write /dev/full: no space left on device")
}

func TestFilesOfUnknownSizeAreRead(t *testing.T) {
	require.Len(t, read(t, filesystem.Source("/proc/self/comm", text.Format())), 1)
}

func TestAPipeCarriesRows(t *testing.T) {
	enter(t, nil)
	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	written := make(chan error, 1)
	go func() { written <- write(filesystem.Sink("pipe", csv.Format()), pair(1, "a")) }()
	require.Equal(t, []string{"1|a"}, read(t, filesystem.Source("pipe", csv.Format())))
	require.NoError(t, <-written)
}

func TestCancellingEndsTheWaitForAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	_, err = w.WriteString("a line\nand one that is not finished")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	require.ErrorIs(t, (&filestest.Job{Context: ctx}).Scan(filesystem.FromReader(r, text.Format()), func(*vector.Batch) {}), context.Canceled)
}

func TestManyFilesNeedFewDescriptors(t *testing.T) {
	enter(t, nil)
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 32, Max: limit.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	var rows []flowtest.Row
	for i := range 1000 {
		rows = append(rows, pair(i, strconv.Itoa(i%100)))
	}
	require.NoError(t, write(filesystem.Sink("out", csv.Format(), filesystem.PartitionBy("key")), rows...))
	require.Len(t, tree(t), 1+2*100)
	require.Equal(t, flowtest.SortedTexts(rows), read(t, filesystem.Source("out", csv.Format())))
}
