package monitor_test

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/monitor"
)

func scrape(t *testing.T) string {
	return record(start(t, monitor.Config{}), local(http.MethodGet, "/metrics", "")).Body.String()
}

func TestMetricsHaveTheEnginesAndTheProgramsOwn(t *testing.T) {
	text := scrape(t)
	for _, line := range []string{
		`job_state\{.*state="RUNNING"\} 1`, `checkpoints_completed_total\{.*\} 1`, `last_checkpoint_size_bytes\{.*\} [1-9].*`,
		`rows_in_total\{.*operator="MapWith".*\} 3`, `in_bytes_total\{.*totals.*\} [1-9].*`, `state_entries\{.*\} [12]`, `memory_bytes\{.*\} [1-9].*`,
		`out_bytes_total\{.*operator="MapWith".*\} [1-9].*`, `exchange_received_bytes_total\{.*totals.*\} [1-9].*`, `exchange_sent_bytes_total\{.*\} [1-9].*`,
		`task_idle_seconds_total\{.*\} .*`, `user_total\{.*name="seen".*\} 3`, `user_value\{.*name="last".*\} -100`,
		`user_events_total\{.*name="pace".*\} 3`, `user_observations_bucket\{.*le="50"\} 2`, `user_observations_sum\{.*\} 111`,
	} {
		assert.Regexp(t, `(?m)^millrace_`+line+`$`, text)
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	servertest.Require(t)
	check := exec.CommandContext(t.Context(), servertest.Program(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(scrape(t))
	output, err := check.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// during runs a reporter until read returns.
func during(t *testing.T, report func(context.Context) error, read func()) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- report(ctx) }()
	read()
	cancel()
	require.NoError(t, <-ended)
}

func TestStatsDGetsGauges(t *testing.T) {
	f := start(t, monitor.Config{})
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, server.Close()) }()
	require.NoError(t, server.SetDeadline(time.Now().Add(time.Minute)))
	during(t, func(ctx context.Context) error {
		return f.ReportToStatsD(ctx, server.LocalAddr().String(), 10*time.Millisecond)
	}, func() {
		for packet := make([]byte, 1<<16); ; {
			n, _, err := server.ReadFrom(packet)
			require.NoError(t, err)
			require.LessOrEqual(t, n, 1400)
			require.Regexp(t, `^(millrace\.[\w.-]+:-?[\d.]+\|g\n)+$`, string(packet[:n]))
			if text := string(packet[:n]); strings.Contains(text, "user_value") {
				assert.Regexp(t, `last\.user_value:0\|g\n.*last\.user_value:-100\|g`, text)
				return
			}
		}
	})
}

func TestTheLogGetsTotalsAndMetrics(t *testing.T) {
	f := start(t, monitor.Config{})
	logged, log := io.Pipe()
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	require.Error(t, f.ReportToLog(t.Context(), logger, 0))
	during(t, func(ctx context.Context) error { return f.ReportToLog(ctx, logger, time.Millisecond) }, func() {
		lines := bufio.NewScanner(logged)
		require.True(t, lines.Scan())
		assert.Contains(t, lines.Text(), "state=RUNNING rows_read=3 rows_written=3")
		for !strings.Contains(lines.Text(), "name=seen value=3") {
			require.True(t, lines.Scan())
		}
		require.NoError(t, logged.Close())
	})
}
