package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Describe implements prometheus.Collector. It describes nothing, since the series come and go with the jobs.
func (*Monitor) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	for one := range m.measures() {
		desc := prometheus.NewDesc("millrace_"+one.name, one.help, each(one.labels, func(l label) string { return l.name }), nil)
		collected, err := one.forPrometheus(desc, each(one.labels, func(l label) string { return l.value }))
		if err != nil {
			collected = prometheus.NewInvalidMetric(desc, err)
		}
		out <- collected
	}
}

func (m measure) forPrometheus(desc *prometheus.Desc, values []string) (prometheus.Metric, error) {
	switch {
	case m.histogram != nil:
		buckets := map[float64]uint64{}
		for _, b := range m.histogram.Buckets {
			buckets[b.UpTo] = uint64(b.Count)
		}
		return prometheus.NewConstHistogram(desc, uint64(m.histogram.Count), m.histogram.Value, buckets, values...)
	case m.isCounter():
		return prometheus.NewConstMetric(desc, prometheus.CounterValue, m.value, values...)
	}
	return prometheus.NewConstMetric(desc, prometheus.GaugeValue, m.value, values...)
}

func every(ctx context.Context, interval time.Duration, report func()) error {
	if interval <= 0 {
		return fmt.Errorf("the interval between reports is %s; it must be positive", interval)
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			report()
		case <-ctx.Done():
			return nil
		}
	}
}

// ReportToLog logs, at each interval until ctx is done, each job that has not ended: its
// totals at the level Info, its findings at Warn, and every metric at Debug.
func (m *Monitor) ReportToLog(ctx context.Context, logger *slog.Logger, interval time.Duration) error {
	return every(ctx, interval, func() {
		for _, job := range m.watched() {
			s := statusOf(job)
			if s.State.Ended() {
				continue
			}
			t, log := totalsOf(&s), logger.With("job", s.Name, "id", s.ID)
			log.InfoContext(ctx, "job", "state", s.State, "rows_read", t.read, "rows_written", t.written, "read_rate", int64(t.readRate),
				"write_rate", int64(t.writeRate), "late_rows", t.late, "memory", s.MemoryUsed, "checkpoints", s.Checkpoints.Completed)
			for _, f := range job.Diagnose() {
				log.WarnContext(ctx, Mask(f.Problem), "cause", f.Cause, "remedy", f.Remedy)
			}
			if !logger.Enabled(ctx, slog.LevelDebug) {
				continue
			}
			for _, one := range flattened(measuresOf(job)) {
				attributes := each(one.labels, func(l label) slog.Attr { return slog.String(l.name, l.value) })
				logger.LogAttrs(ctx, slog.LevelDebug, one.name, append(attributes, slog.Float64("value", one.value))...)
			}
		}
	})
}

// flattened replaces each histogram by its count and its sum.
func flattened(measures []measure) (flat []measure) {
	for _, m := range measures {
		if h := m.histogram; h != nil {
			flat = append(flat, measure{name: m.name + "_total", labels: m.labels, value: float64(h.Count)})
			m = measure{name: m.name + "_sum", labels: m.labels, value: h.Value}
		}
		flat = append(flat, m)
	}
	return flat
}

var notInStatsD = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// ReportToStatsD sends every metric to a UDP address, at each interval until ctx is done. As in
// Flink, each is a gauge, named by its labels' values and then its own name. A lost packet is no error.
func (m *Monitor) ReportToStatsD(ctx context.Context, address string, interval time.Duration) error {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // nothing is buffered
	return every(ctx, interval, func() {
		const packetBytes = 1400
		var packet []byte
		for _, job := range m.watched() {
			for _, one := range flattened(measuresOf(job)) {
				lines := one.forStatsD()
				if len(packet) > 0 && len(packet)+len(lines) > packetBytes {
					_, _ = conn.Write(packet)
					packet = packet[:0]
				}
				packet = append(packet, lines...)
			}
		}
		if len(packet) > 0 {
			_, _ = conn.Write(packet)
		}
	})
}

func (m measure) forStatsD() string {
	if finite(m.value) == nil {
		return ""
	}
	name := "millrace."
	for _, l := range m.labels {
		name += notInStatsD.ReplaceAllString(l.value, "-") + "."
	}
	line := name + m.name + ":" + strconv.FormatFloat(m.value, 'f', -1, 64) + "|g\n"
	if m.value < 0 { // a sign would mean a change
		return name + m.name + ":0|g\n" + line
	}
	return line
}
