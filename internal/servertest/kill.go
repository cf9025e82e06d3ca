package servertest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const roleVariable = "MILLRACE_TEST_ROLE"

// Self returns a command that runs the test binary again, in a role that its TestMain gives to [Play].
func Self(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

// Play returns at once, unless [Self] started this process in that role: then it calls main and exits.
func Play(role string, main func(args []string) error) {
	if os.Getenv(roleVariable) != role {
		return
	}
	if err := main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Kills returns how often a [KillLoop] kills: MILLRACE_KILLS, or else 5.
func Kills(t testing.TB) int {
	text := os.Getenv("MILLRACE_KILLS")
	if text == "" {
		return 5
	}
	kills, err := strconv.Atoi(text)
	require.NoError(t, err, "MILLRACE_KILLS")
	return kills
}

// KillLoop starts a job, and kills it at a random moment, [Kills] times. Then it lets the job finish.
type KillLoop struct {
	// Job returns the command of a run, from 0. Only run number Kills is the last, and must end by itself.
	Job func(run int, last bool) *exec.Cmd
	// Started, if set, is called when a run has started, the last too, and before its time begins
	// to count. It may feed the job, wait for progress or restart a server.
	Started func(run int)
	// Within is the longest that a run then lives. It is one second by default.
	Within time.Duration
}

// Run fails the test if a run ends by itself with an error. It returns how many runs were cut short.
func (l KillLoop) Run(t testing.TB) (killed int) {
	t.Helper()
	if l.Within == 0 {
		l.Within = time.Second
	}
	kills := Kills(t)
	random := rand.New(rand.NewPCG(1, uint64(kills)))
	for run := range kills {
		if !l.endsWithin(t, run, false, time.Duration(random.Int64N(int64(l.Within)))) {
			killed++
		}
	}
	l.endsWithin(t, kills, true, patience)
	return killed
}

func (l KillLoop) endsWithin(t testing.TB, run int, last bool, life time.Duration) bool {
	t.Helper()
	job := start(t, l.Job(run, last))
	defer job.kill()
	if l.Started != nil {
		l.Started(run)
	}
	if !job.endsWithin(life) {
		require.False(t, last, "the last run did not end:\n%s", job.output())
		return false
	}
	require.NoError(t, job.err, "run %d:\n%s", run, job.output())
	return true
}
