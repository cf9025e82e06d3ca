// Package servertest runs servers and jobs as child processes of a test, and kills them.
package servertest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const patience = 3 * time.Minute

// Require skips a test unless MILLRACE_INTEGRATION is 1.
func Require(t testing.TB) {
	t.Helper()
	if os.Getenv("MILLRACE_INTEGRATION") != "1" {
		t.Skip("needs a server: run make test-integration")
	}
}

// Program returns the path of a program on PATH, or else in the last of the folders that match
// a pattern, such as /usr/lib/postgresql/*/bin. It fails the test if there is none.
func Program(t testing.TB, name string, folders ...string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	for _, pattern := range folders {
		if found, _ := filepath.Glob(filepath.Join(pattern, name)); err != nil && len(found) > 0 {
			return found[len(found)-1]
		}
	}
	require.NoError(t, err, "the integration tests need %s to be installed", name)
	return path
}

// FreePort returns a port of 127.0.0.1 on which nothing listens.
func FreePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, listener.Close()) }()
	return listener.Addr().(*net.TCPAddr).Port
}

// Server is a program that listens on a loopback port. Set Command, and call Start.
type Server struct {
	// Dir is an empty folder that any user may enter. It is kept across restarts.
	Dir  string
	Port int
	// Command returns what to run, for each start. The program must stay in the foreground.
	Command func() *exec.Cmd
	// Ready returns nil once the server serves. By default it connects to the port.
	Ready func() error
	// StopSignal asks for a clean shutdown. It is SIGTERM by default.
	StopSignal os.Signal

	t       testing.TB
	process *process
}

// New picks a server's folder and port. When the test ends, the server is stopped and the folder removed.
func New(t testing.TB) *Server {
	// Not t.TempDir: that is too long for a Unix socket, and closed to a server that drops root.
	dir, err := os.MkdirTemp("", "millrace-")
	require.NoError(t, err)
	s := &Server{Dir: dir, Port: FreePort(t), StopSignal: syscall.SIGTERM, t: t}
	s.Ready = s.dial
	t.Cleanup(func() {
		s.Stop()
		require.NoError(t, os.RemoveAll(dir))
	})
	require.NoError(t, os.Chmod(dir, 0o755))
	return s
}

// Addr returns the host and port.
func (s *Server) Addr() string { return "127.0.0.1:" + strconv.Itoa(s.Port) }

func (s *Server) dial() error {
	conn, err := net.Dial("tcp", s.Addr())
	if err != nil {
		return err
	}
	return conn.Close()
}

// Start runs the server and waits until it is ready.
func (s *Server) Start() {
	s.t.Helper()
	s.process = start(s.t, s.Command())
	deadline := time.Now().Add(patience)
	for err := s.Ready(); err != nil; err = s.Ready() {
		if s.process.endsWithin(20*time.Millisecond) || time.Now().After(deadline) {
			s.t.Fatalf("the server did not become ready: %v\n%s", err, s.Output())
		}
	}
}

// Stop shuts the server down, if it runs, and kills it if that takes too long.
func (s *Server) Stop() {
	if s.process != nil && s.process.cmd.Process.Signal(s.StopSignal) == nil {
		s.process.endsWithin(30 * time.Second)
	}
	s.Kill()
}

// Kill ends the server and its children at once.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.kill()
	}
}

// Restart is Stop and Start.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}

// Output returns what the server has printed since it last started.
func (s *Server) Output() string { return s.process.output() }
