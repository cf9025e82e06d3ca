//go:build linux

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const nobody = 65534

// server is PostgreSQL on loopback, with its default settings.
type server struct {
	dir, url string
	process  *exec.Cmd // or nil
}

func program(name string) string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	return name
}

// command returns a program of the server, which refuses root. It ends with this process, should that be killed.
func (s *server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(program(name), append([]string{"-D", "data"}, args...)...)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = s.dir, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Getuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

func (s *server) start() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	port, password := listener.Addr().(*net.TCPAddr).Port, rand.Text()
	s.url = fmt.Sprintf("postgresql://bench:%s@127.0.0.1:%d/postgres?sslmode=disable", password, port)
	s.dir, err = os.MkdirTemp("", "millrace-")
	if err := errors.Join(err, listener.Close()); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(password), 0o644); err != nil {
		return err
	}
	if os.Getuid() == 0 {
		if err := os.Chown(s.dir, nobody, nobody); err != nil {
			return err
		}
	}
	if err := s.command("initdb", "-U", "bench", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync").Run(); err != nil {
		return fmt.Errorf("initdb: %w", err)
	}
	process := s.command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", "")
	if err := process.Start(); err != nil {
		return err
	}
	s.process = process
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err := exec.Command(program("pg_isready"), "-d", s.url).Run(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (s *server) stop() (err error) {
	if s.process != nil {
		err = errors.Join(s.process.Process.Signal(syscall.SIGQUIT), s.process.Wait())
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

func (s *server) psql(command string) ([]byte, error) {
	cmd := exec.Command(program("psql"), "-XAt", "-c", command, s.url)
	cmd.Stderr = os.Stderr
	return cmd.Output()
}
