//go:build !unix

package dbtest

import "os/exec"

func unprivileged(cmd *exec.Cmd, dir string) error {
	cmd.Dir = dir
	return nil
}
