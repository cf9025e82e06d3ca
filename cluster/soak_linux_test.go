package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/servertest"
)

const (
	machines = 3
	etcdHost = "10.77.0.100"
)

// lan is a network namespace for each machine, on a bridge in one more, where etcd runs. Nothing joins it to the host's network.
type lan struct {
	t      *testing.T
	prefix string
}

func (l lan) ip(format string, args ...any) {
	output, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput()
	require.NoError(l.t, err, "ip %s: %s", fmt.Sprintf(format, args...), output)
}

func (l lan) hub() string                { return l.prefix + "hub" }
func (l lan) machine(i int) string       { return l.prefix + strconv.Itoa(i) }
func (lan) host(i int) string            { return fmt.Sprint("10.77.0.", i+1) }
func (lan) inside(space string) []string { return []string{"ip", "netns", "exec", space} }

func newLAN(t *testing.T) lan {
	servertest.Require(t)
	if os.Geteuid() != 0 {
		t.Skip("network namespaces need root")
	}
	l := lan{t, fmt.Sprintf("millrace-%d-", os.Getpid())}
	add := func(space string) {
		l.ip("netns add %s", space)
		t.Cleanup(func() { l.ip("netns delete %s", space) })
		l.ip("-n %s link set lo up", space)
	}
	add(l.hub())
	l.ip("-n %s link add name lan type bridge", l.hub())
	l.ip("-n %s address add %s/24 dev lan", l.hub(), etcdHost)
	l.ip("-n %s link set lan up", l.hub())
	for i := range machines {
		add(l.machine(i))
		l.ip("-n %s link add port%d type veth peer name eth0 netns %s", l.hub(), i, l.machine(i))
		l.ip("-n %s link set port%d master lan up", l.hub(), i)
		l.ip("-n %s address add %s/24 dev eth0", l.machine(i), l.host(i))
		l.ip("-n %s link set eth0 up", l.machine(i))
	}
	return l
}

var epochLine = regexp.MustCompile(`epoch=(\d+) workers=(\d+) leader=10\.77\.0\.(\d)`)

// latestEpoch reads the workers' logs.
func latestEpoch(workers []*worker) (epoch, size, leader int) {
	number := func(digits string) int { n, _ := strconv.Atoi(digits); return n }
	for _, w := range workers {
		for _, line := range epochLine.FindAllStringSubmatch(w.log.String(), -1) {
			if number(line[1]) > epoch {
				epoch, size, leader = number(line[1]), number(line[2]), number(line[3])-1
			}
		}
	}
	return epoch, size, leader
}

func TestSoakInNetworkNamespaces(t *testing.T) {
	t.Parallel()
	l, rounds := newLAN(t), servertest.Kills(t)
	job := counting{dir: t.TempDir(), rows: (rounds + 1) * 40_000, rate: 500}
	store := servertest.New(t)
	args := append(l.inside(l.hub()), etcdArgs(t, store.Dir, etcdHost+":2379", "127.0.0.1:2380")...)
	store.Command = func() *exec.Cmd { return exec.Command(args[0], args[1:]...) }
	store.Ready = func() error { return nil } // the workers wait for it
	store.Start()

	cert, key := servertest.Certificate(t)
	full, lease := os.Getenv("MILLRACE_KILLS") != "", "3s"
	if full {
		lease = "5s"
	}
	workers := make([]*worker, machines)
	start := func(i int) {
		workers[i] = startSQL(t, l.inside(l.machine(i)), job.script(), "--cluster", "etcd://"+etcdHost+":2379/soak", "--workers", "3", "--listen", "0.0.0.0:7400",
			"--lease", lease, "--parallelism", strconv.Itoa(1+i%2), "--cluster-cert", cert, "--cluster-key", key, "--cluster-ca", cert)
	}
	runsOn := func(size int) {
		eventually(t, fmt.Sprint("an epoch of ", size), func() bool { _, n, _ := latestEpoch(workers); return n == size })
		job.awaitGrowth(t)
	}
	route := func(verb string, victim int) {
		for other := range machines {
			if other != victim {
				l.ip("-n %s route %s blackhole %s", l.machine(victim), verb, l.host(other))
			}
		}
	}
	signal := func(s syscall.Signal) func(int) {
		return func(i int) { require.NoError(t, workers[i].cmd.Process.Signal(s)) }
	}
	faults := []struct {
		name         string
		strike, heal func(victim int)
	}{
		{"killing", func(i int) { workers[i].kill() }, start},
		{"pausing", signal(syscall.SIGSTOP), signal(syscall.SIGCONT)},
		{"cutting off", func(i int) { l.ip("-n %s link set port%d nomaster", l.hub(), i) }, func(i int) { l.ip("-n %s link set port%d master lan", l.hub(), i) }},
		{"cutting from its peers", func(i int) { route("add", i) }, func(i int) { route("del", i) }},
		{name: "restarting etcd"},
	}

	for i := range workers {
		start(i)
	}
	runsOn(machines)
	random := rand.New(rand.NewPCG(1, uint64(rounds)))
	for round := range rounds {
		time.Sleep(time.Duration(random.Int64N(int64(600 * time.Millisecond)))) // to any phase of a checkpoint
		fault := faults[round%len(faults)]
		_, _, leader := latestEpoch(workers)
		victim, struck := (leader+round%2*(1+random.IntN(machines-1)))%machines, time.Now()
		if fault.strike == nil {
			store.Kill()
			time.Sleep(time.Duration(round%2*7+1) * time.Second) // shorter, and then longer, than the lease
			store.Start()
		} else {
			fault.strike(victim)
			runsOn(machines - 1)
			gap := time.Since(struck)
			t.Logf("round %d: output %s after %s (the leader: %t)", round, gap.Round(100*time.Millisecond), fault.name, victim == leader)
			assert.False(t, full && fault.name == "killing" && gap > 15*time.Second, "output did not resume in time")
			fault.heal(victim)
		}
		runsOn(machines)
	}
	for i := range workers {
		signal(syscall.SIGTERM)(i)
	}
	printed(t, workers...)
	require.NotEmpty(t, job.check(t))

	// One process reads the rest, so that a row which the cluster lost is missing.
	job.rate = 100_000_000
	printed(t, startSQL(t, nil, job.script()))
	require.Equal(t, job.rows, len(job.check(t)))
}
