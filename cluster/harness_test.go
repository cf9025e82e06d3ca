package cluster_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/cluster"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/servertest"
)

const patience = 2 * time.Minute

var binaries string

func TestMain(m *testing.M) {
	code := m.Run()
	if binaries != "" {
		_ = os.RemoveAll(binaries)
	}
	os.Exit(code)
}

func peers() string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	return cmp.Or(os.Getenv("MILLRACE_PEERS"), filepath.Join(cache, "millrace-peers"))
}

func etcdArgs(t testing.TB, dir, client, peer string) []string {
	return []string{
		servertest.Program(t, "etcd", filepath.Join(peers(), "etcd", "bin")), "--data-dir", filepath.Join(dir, "data"), "--heartbeat-interval", "20", "--election-timeout", "200",
		"--listen-client-urls", "http://" + client, "--advertise-client-urls", "http://" + client, "--listen-peer-urls", "http://" + peer,
	}
}

type etcd struct{ *servertest.Server }

func startEtcd(t testing.TB) etcd {
	servertest.Require(t)
	s := servertest.New(t)
	args := etcdArgs(t, s.Dir, s.Addr(), "127.0.0.1:0")
	s.Command = func() *exec.Cmd { return exec.Command(args[0], args[1:]...) }
	s.StopSignal = os.Kill
	s.Start()
	return etcd{s}
}

// cluster returns the address of a new one.
func (e etcd) cluster() string { return "etcd://" + e.Addr() + "/" + rand.Text() }

var quiet = engine.Logger(slog.New(slog.DiscardHandler))

// together runs a program as each of some workers in this process, which have 1, 2, 1, 2... slots.
func together(t *testing.T, address string, workers int, program func(ctx context.Context, env *engine.Env, worker int) error) []error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	failures := make([]error, workers)
	var running sync.WaitGroup
	for i := range workers {
		env := engine.NewEnv(quiet, engine.Parallelism(1+i%2), engine.Memory(256<<20), cluster.Join(address, cluster.Workers(workers), cluster.Lease(20*time.Second)))
		running.Go(func() { failures[i] = program(ctx, env, i) })
	}
	running.Wait()
	return failures
}

// buildCommand returns the command that MILLRACE_COMMAND names, or else builds it.
var buildCommand = sync.OnceValues(func() (_ string, err error) {
	if path := os.Getenv("MILLRACE_COMMAND"); path != "" {
		return path, nil
	}
	if binaries, err = os.MkdirTemp("", "millrace-cluster-"); err != nil {
		return "", err
	}
	path := filepath.Join(binaries, "millrace")
	if output, err := exec.Command("go", "build", "-pgo=off", "-o", path, "../cmd/millrace").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

// worker is a process of the command.
type worker struct {
	cmd         *exec.Cmd
	stdout, log text
	ended       chan struct{}
	err         error
}

type text struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (t *text) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.Write(p)
}

func (t *text) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.String()
}

// startSQL runs a script, after the words of a wrapper such as ip netns exec.
func startSQL(t *testing.T, wrapper []string, script string, args ...string) *worker {
	command, err := buildCommand()
	require.NoError(t, err)
	words := slices.Concat(wrapper, []string{command, "sql", "--format", "csv", "--spill-dir", t.TempDir(), "-e", script}, args)
	w := &worker{cmd: exec.Command(words[0], words[1:]...), ended: make(chan struct{})}
	w.cmd.Stdout, w.cmd.Stderr = &w.stdout, &w.log
	require.NoError(t, w.cmd.Start())
	go func() {
		defer close(w.ended)
		w.err = w.cmd.Wait()
	}()
	t.Cleanup(func() {
		if w.kill(); t.Failed() {
			log := w.log.String()
			t.Logf("worker %d %q:\n%s", w.cmd.Process.Pid, args, log[max(len(log)-1500, 0):])
		}
	})
	return w
}

func startWorkers(t *testing.T, address string, n int, script string, args ...string) (all []*worker) {
	for range n {
		all = append(all, startSQL(t, nil, script, append([]string{"--cluster", address, "--workers", fmt.Sprint(n)}, args...)...))
	}
	return all
}

func (w *worker) kill() {
	_ = w.cmd.Process.Kill() // it may have ended
	<-w.ended
}

func (w *worker) wait(t *testing.T) error {
	select {
	case <-w.ended:
	case <-time.After(patience):
		t.Fatal("a worker did not end")
	}
	return w.err
}

func (w *worker) awaitLog(t *testing.T, words string) {
	eventually(t, "a worker to say "+words, func() bool { return strings.Contains(w.log.String(), words) })
}

// printed waits until the workers have succeeded, and returns the lines of all.
func printed(t *testing.T, workers ...*worker) (lines []string) {
	for _, w := range workers {
		require.NoError(t, w.wait(t))
		lines = slices.AppendSeq(lines, strings.Lines(w.stdout.String()))
	}
	return lines
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "waited in vain for %s", what)
	}
}

// published returns the lines of a folder's visible files.
func published(t *testing.T, folder string) (lines []string) {
	names, err := filepath.Glob(filepath.Join(folder, "part-*"))
	require.NoError(t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		lines = slices.AppendSeq(lines, strings.Lines(string(content)))
	}
	return lines
}

// get returns nothing for a server that is not there yet.
func get(t *testing.T, url string) (status int, body string) {
	response, err := http.Get(url)
	if err != nil {
		return 0, ""
	}
	content, err := io.ReadAll(response.Body)
	require.NoError(t, cmp.Or(err, response.Body.Close()))
	return response.StatusCode, string(content)
}

// counting is a job whose output shows a lost row, a repeated one, and lost state: for each key, its running count at each of its ids.
type counting struct {
	dir string
	// rows is how many there are, and rate how many a second.
	rows, rate int
}

const countedKeys = 97

func (c counting) output() string { return filepath.Join(c.dir, "out") }

func (c counting) script() string {
	return fmt.Sprintf(`SET 'execution.runtime-mode' = 'streaming';
SET 'execution.checkpointing.dir' = '%s/checkpoints';
SET 'execution.checkpointing.interval' = '300ms';
CREATE TABLE ids (id BIGINT, seen AS PROCTIME()) WITH ('connector' = 'datagen', 'rows-per-second' = '%d',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '%d');
CREATE TABLE counts (id BIGINT, n BIGINT) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv');
INSERT INTO counts SELECT id, COUNT(*) OVER (PARTITION BY MOD(id, %d) ORDER BY seen ROWS UNBOUNDED PRECEDING) FROM ids;`,
		c.dir, c.rate, c.rows-1, c.output(), countedKeys)
}

// check returns the ids that were written. None is there twice, and each key has every count from 1 on once.
func (c counting) check(t *testing.T) map[int]bool {
	ids, counts := map[int]bool{}, map[int][]int{}
	for _, line := range published(t, c.output()) {
		var id, n int
		_, err := fmt.Sscanf(line, "%d,%d", &id, &n)
		require.NoError(t, err)
		require.False(t, ids[id], "id %d is repeated", id)
		ids[id], counts[id%countedKeys] = true, append(counts[id%countedKeys], n)
	}
	for key, seen := range counts {
		slices.Sort(seen)
		for i, n := range seen {
			require.Equal(t, i+1, n, "the counts of key %d", key)
		}
	}
	return ids
}

// awaitGrowth waits until another file is published.
func (c counting) awaitGrowth(t *testing.T) {
	t.Helper()
	files := func() int {
		names, err := filepath.Glob(filepath.Join(c.output(), "part-*"))
		require.NoError(t, err)
		return len(names)
	}
	before := files()
	eventually(t, "more output", func() bool { return files() > before })
}
