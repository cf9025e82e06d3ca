package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckpointToolsDescribeAFolderAndFindDamage(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../../checkpoint/testdata/format1")))
	run := func(code int, args ...string) string {
		got := millrace(t, "", append([]string{"checkpoint"}, args...)...)
		require.Equal(t, code, got.code, got.stderr)
		return got.stdout + got.stderr
	}
	assert.Regexp(t, `\n2 +2023-11-14T22:13:22Z +1ms +265B +totals +complete\n$`, run(exitOK, "list", dir))
	assert.Regexp(t, `(?s)Source +source +2 +4B +none\n.*sum +sums +2 +STRING +BIGINT\n`, run(exitOK, "inspect", dir))
	assert.Contains(t, run(exitOK, "verify", dir), "ok, 265B")
	assert.Contains(t, run(exitFailed, "inspect", "--id", "1", dir), "there is no checkpoint 1")
	assert.Contains(t, run(exitFailed, "list", t.TempDir()), "there is no savepoint or checkpoint folder there")
	run(exitUsage, "verify")
	run(exitUsage, "mend", dir)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "millrace-state", "shared"), make([]byte, 140), 0o666))
	assert.Regexp(t, `millrace-state/shared .* is damaged`, run(exitFailed, "verify", dir))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "checkpoint-0000000002.manifest"), nil, 0o666))
	assert.Contains(t, run(exitOK, "list", dir), "is damaged")
	assert.Contains(t, run(exitFailed, "inspect", dir), "is damaged")
}

func TestCheckpointToolsTakeTheFolderOfAScript(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir())
	output(t, "csv", "SET 'execution.checkpointing.interval' = '1 h'; SET 'execution.checkpointing.dir' = '"+dir+`';
		CREATE TABLE t (n INT) WITH ('connector' = 'blackhole'); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)`)
	for tool, text := range map[string]string{"list": "job finished", "inspect": "OPERATOR", "verify": "ok, "} {
		got := millrace(t, "", "checkpoint", tool, dir)
		require.Equal(t, exitOK, got.code, got.stderr)
		assert.Regexp(t, "(?s)/insert-t:\n.*"+text+".*/insert-t.2:\n.*"+text, got.stdout)
	}
}
