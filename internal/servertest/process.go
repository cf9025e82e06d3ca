package servertest

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// process is a child, in a process group of its own where the system has those.
type process struct {
	cmd    *exec.Cmd
	log    string
	ended  chan struct{}
	err    error // set before ended is closed
	killed bool
}

func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "output")
	require.NoError(t, err)
	defer func() { require.NoError(t, log.Close()) }()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	cmd.Stderr = log
	isolate(cmd)
	require.NoError(t, cmd.Start())
	p := &process{cmd: cmd, log: log.Name(), ended: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.ended)
	}()
	return p
}

func (p *process) endsWithin(wait time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(wait):
		return false
	}
}

func (p *process) kill() {
	if !p.killed {
		p.killed = true
		killGroup(p.cmd.Process)
		<-p.ended
	}
}

func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-16<<10):])
}
