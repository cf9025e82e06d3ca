//go:build !linux

package servertest

import (
	"os"
	"os/exec"
)

func isolate(*exec.Cmd) {}

func killGroup(leader *os.Process) {
	_ = leader.Kill() // it fails only if the process has ended
}
