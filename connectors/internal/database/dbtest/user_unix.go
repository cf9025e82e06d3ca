//go:build unix

package dbtest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const nobody = 65534

// unprivileged makes a command, which owns a folder, run as nobody if the test runs as root. The servers refuse root.
func unprivileged(cmd *exec.Cmd, dir string) error {
	if cmd.Dir = dir; os.Getuid() != 0 {
		return nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.Lchown(filepath.Join(dir, entry.Name()), nobody, nobody))
	}
	return errors.Join(err, os.Chown(dir, nobody, nobody))
}
