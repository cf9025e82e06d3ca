package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const asCommand = "MILLRACE_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

type outcome struct {
	code           int
	stdout, stderr string
}

// millrace runs a command line in this process.
func millrace(t *testing.T, stdin string, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	code := process{strings.NewReader(stdin), &stdout, &stderr, new(signals), func(int64) {}}.run(t.Context(), args)
	return outcome{code, stdout.String(), stderr.String()}
}

// output returns what a script prints, which must succeed.
func output(t *testing.T, format, script string, args ...string) string {
	t.Helper()
	got := millrace(t, script, append([]string{"sql", "--format", format}, args...)...)
	require.Equal(t, exitOK, got.code, got.stderr)
	return got.stdout
}

// sortedRows returns the CSV lines of a script's one query, without the header.
func sortedRows(t *testing.T, script string, args ...string) []string {
	t.Helper()
	return sortedLines(output(t, "csv", script, args...), 1)
}

func sortedLines(text string, skip int) []string {
	lines := strings.Split(text, "\n")
	return slices.Sorted(slices.Values(lines[skip : len(lines)-1]))
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return filepath.ToSlash(path)
}

// sequenceTable declares the table numbers, whose column n counts from 1.
func sequenceTable(last int64) string {
	return fmt.Sprintf(`CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000000',
		'number-of-rows' = '%d', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '%[1]d');`, last)
}

func TestAScriptComesFromAFileAFlagOrStandardInput(t *testing.T) {
	const script = "CREATE VIEW v AS SELECT 1 AS a; SELECT * FROM v; SELECT 2 AS b"
	want := outcome{exitOK, "a\n1\nb\n2\n", ""}
	assert.Equal(t, want, millrace(t, "", "sql", "--format=csv", "-f", writeFile(t, "a.sql", script)))
	assert.Equal(t, want, millrace(t, "", "sql", "--format=csv", "-e", script))
	assert.Equal(t, want, millrace(t, script, "sql", "--format=csv", "-f", "-"))
	assert.Equal(t, want, millrace(t, script, "sql", "--format=csv"))
	assert.Equal(t, outcome{}, millrace(t, script, "sql", "-e", ""))
}

func TestAWrongCommandLineExitsWith2(t *testing.T) {
	for line, want := range map[string]string{
		"sq":                     "sql",
		"sql --nope":             "--nope",
		"sql a.sql":              "-f",
		"sql -f a -e b":          "not both",
		"sql -e a -e b":          "once",
		"sql --format xml":       "table, csv, jsonl",
		"sql --result all":       "final, changelog",
		"sql --memory lots":      "256MiB",
		"sql --parallelism -1":   "negative",
		"sql --parallelism many": "--parallelism",
		"version extra":          "extra",
	} {
		got := millrace(t, "", strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.code, line)
		assert.Contains(t, got.stderr, want, line)
		assert.Contains(t, got.stderr, "--help", line)
		assert.Empty(t, got.stdout, line)
	}
}

func TestAFailureExitsWith1AndEndsTheScript(t *testing.T) {
	path := writeFile(t, "bad.sql", "SELECT 1 AS a;\nSELECT totl FROM (VALUES (1)) AS t(total);\nSELECT 3")
	got := millrace(t, "", "sql", "--format=csv", "-f", path)
	assert.Equal(t, exitFailed, got.code)
	assert.Equal(t, "a\n1\n", got.stdout)
	assert.Regexp(t, `(?s)bad.sql: line 2, column 8: .*total.*\^`, got.stderr)

	for _, flag := range []string{"-f", "--spill-dir"} {
		got = millrace(t, "", "sql", flag, "absent")
		assert.Equal(t, exitFailed, got.code)
		assert.Contains(t, got.stderr, "absent")
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"":                          "Available Commands",
		"sql --help":                "Examples:",
		"version":                   runtime.Version(),
		"--version":                 runtime.Version(),
		"completion bash":           "__start_millrace",
		"__complete sql --format j": "jsonl",
	} {
		got := millrace(t, "", strings.Fields(line)...)
		assert.Equal(t, exitOK, got.code, line)
		assert.Contains(t, got.stdout, want, line)
		assert.NotContains(t, got.stdout, "cpuprofile", line)
	}
}

func TestDescribeInfersTheColumnsOfAFile(t *testing.T) {
	path := writeFile(t, "events.jsonl", `{"id":1,"tags":["a"]}`)
	assert.Equal(t, []string{"id,BIGINT,true,,,", "tags,ARRAY<STRING>,true,,,"}, sortedRows(t, "DESCRIBE '"+path+"'"))
	assert.Contains(t, millrace(t, "DESCRIBE 'absent.csv'", "sql").stderr, "column 10: cannot read absent.csv")
}

func TestMemoryAlsoLimitsGo(t *testing.T) {
	var limit int64
	p := process{nil, io.Discard, io.Discard, new(signals), func(bytes int64) { limit = bytes }}
	require.Equal(t, exitOK, p.run(t.Context(), []string{"sql", "-e", "SELECT 1", "--memory", "256MiB"}))
	assert.EqualValues(t, 256<<20, limit)
}

func TestOnlyRowsGoToStandardOutput(t *testing.T) {
	const script = "CREATE TABLE b (n INT) WITH ('connector' = 'blackhole'); INSERT INTO b VALUES (1), (2)"
	assert.Equal(t, outcome{exitOK, "", "2 rows written\n"}, millrace(t, script, "sql"))
	assert.Equal(t, outcome{}, millrace(t, script, "sql", "--format=jsonl"))
}

// start runs an endless script in a process of its own, and returns once that has printed a line.
func start(t *testing.T, script string) (command *exec.Cmd, stdout io.ReadCloser, stderr *bytes.Buffer) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	command, stderr = exec.CommandContext(t.Context(), os.Args[0], "sql", "--format=csv", "-e", sequenceTable(1e15)+script), new(bytes.Buffer)
	command.Env, command.Stderr = append(os.Environ(), asCommand+"=1"), stderr
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err, stderr)
	return command, stdout, stderr
}

func TestASignalCancelsTheJobAndLeavesNoOutput(t *testing.T) {
	for signal, code := range map[os.Signal]int{os.Interrupt: exitInterrupted, syscall.SIGTERM: exitTerminated} {
		dir := t.TempDir()
		command, _, stderr := start(t, fmt.Sprintf(`
			CREATE TABLE copied (n BIGINT) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv');
			SELECT 1; INSERT INTO copied SELECT n FROM numbers`, dir))
		require.NoError(t, command.Process.Signal(signal))
		require.Error(t, command.Wait())
		assert.Equal(t, code, command.ProcessState.ExitCode())
		assert.Regexp(t, "^millrace: (interrupted|terminated)\n$", stderr.String())
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestOnlyTheFirstSignalIsLeftToTheJob(t *testing.T) {
	var s signals
	assert.False(t, s.stop(errInterrupted))
	s.swap(func(cause error) { assert.Equal(t, errInterrupted, cause) })
	assert.True(t, s.stop(errInterrupted))
	assert.False(t, s.stop(errInterrupted))
}

func TestAClosedPipeEndsItQuietly(t *testing.T) {
	command, stdout, stderr := start(t, "SELECT * FROM numbers")
	require.NoError(t, stdout.Close())
	require.Error(t, command.Wait())
	assert.Equal(t, exitClosedPipe, command.ProcessState.ExitCode())
	assert.Empty(t, stderr.String())
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAFailedWriteIsAnError(t *testing.T) {
	for _, format := range []string{"table", "csv", "jsonl"} {
		var stderr bytes.Buffer
		p := process{stdout: fullDisk{}, stderr: &stderr, signals: new(signals)}
		assert.Equal(t, exitFailed, p.run(t.Context(), []string{"sql", "-e", "SELECT 1", "--format", format}))
		assert.Contains(t, stderr.String(), syscall.ENOSPC.Error())
	}
}
