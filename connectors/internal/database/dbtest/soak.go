package dbtest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/table"
)

const role, stopFile = "database job", "stop"

// Play belongs in TestMain. In a process that [Server.Soak] started it calls job, with a session that takes checkpoints.
func Play(job func(ctx context.Context, env *table.Env, args []string) error) {
	servertest.Play(role, func(args []string) error {
		ctx, dir, stopped := context.Background(), args[0], make(chan error, 1)
		env := engine.NewEnv(engine.Parallelism(2), engine.BatchSize(256), engine.Restarts(engine.FixedDelay(1000, 50*time.Millisecond)),
			engine.Checkpoints(filepath.Join(dir, "checkpoints"), engine.Interval(25*time.Millisecond)),
			engine.OnStart(func(job *engine.Job) {
				go func() {
					for err := os.ErrNotExist; errors.Is(err, os.ErrNotExist); _, err = os.Stat(filepath.Join(dir, stopFile)) {
						time.Sleep(20 * time.Millisecond)
					}
					stopped <- job.Stop(ctx, engine.StopOptions{})
				}()
			}))
		if err := job(ctx, table.NewEnv(env), args[1:]); err != nil {
			return err
		}
		return <-stopped
	})
}

// Soak kills the job of [Play] again and again. In each run it calls feed, which must not return before the job has
// got somewhere, and now and then restarts or crashes the server. The last run is stopped once settle has returned.
func (s *Server) Soak(t *testing.T, args []string, feed func(run int), settle func()) {
	dir, kills := t.TempDir(), servertest.Kills(t)
	killed := servertest.KillLoop{
		Within: 500 * time.Millisecond,
		Job:    func(int, bool) *exec.Cmd { return servertest.Self(role, append([]string{dir}, args...)...) },
		Started: func(run int) {
			feed(run)
			switch {
			case run == kills:
				settle()
				require.NoError(t, os.WriteFile(filepath.Join(dir, stopFile), nil, 0o600))
			case run%4 == 1:
				s.Crash()
			case run%4 == 3:
				s.Restart()
			}
		},
	}.Run(t)
	require.Equal(t, kills, killed)
	require.Empty(t, s.Run(t, "SELECT gid FROM pg_prepared_xacts"))
}
