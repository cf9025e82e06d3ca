package flow

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/metric"
)

// Metrics are one subtask's counts for one operator. Any goroutine may read them.
type Metrics struct {
	// The runtime keeps these.
	RowsIn, RowsOut          atomic.Int64
	BytesIn, BytesOut        atomic.Int64 // estimated
	BytesReceived, BytesSent atomic.Int64 // through exchanges
	BusyNanos                atomic.Int64
	PeakBytes                atomic.Int64
	// Watermark is the operator's input's, or for a source its output's.
	Watermark atomic.Int64
	// AligningSince is when a gate got the first barrier of a checkpoint, in Unix nanoseconds.
	AligningSince atomic.Int64

	// Sender is set for the end of an exchange: the operator whose rows it sends.
	Sender *Metrics
	// Hot may be set there too, for it to report to.
	Hot *HotKey
	// Receiver is set for a gate: the operator that gets its rows.
	Receiver *Metrics
	// Memory is the operator's account, once it has opened.
	Memory atomic.Pointer[memory.Account]

	// Operators keep these.
	SpilledBytes atomic.Int64
	BadRows      atomic.Int64
	LateRows     atomic.Int64
	// LastLate is the time of the latest row that was dropped as late.
	LastLate atomic.Int64
	// NextFiring is the watermark that the earliest window or timer waits for, or 0.
	NextFiring atomic.Int64
	// NextClockFiring is the same in processing time.
	NextClockFiring atomic.Int64
	Trouble         atomic.Pointer[string]
	User            metric.Group
}

// NotePeak raises PeakBytes to bytes. Only the subtask's goroutine calls it.
func (m *Metrics) NotePeak(bytes int64) { m.PeakBytes.Store(max(m.PeakBytes.Load(), bytes)) }

// NoteFiring sets NextFiring. It takes MaxTime for none.
func (m *Metrics) NoteFiring(watermark int64) { noteTime(&m.NextFiring, watermark) }

// NoteClockFiring sets NextClockFiring. It takes MaxTime for none.
func (m *Metrics) NoteClockFiring(time int64) { noteTime(&m.NextClockFiring, time) }

func noteTime(noted *atomic.Int64, time int64) {
	if time == MaxTime {
		time = 0
	}
	if noted.Load() != time { // a load is much cheaper than a store
		noted.Store(time)
	}
}

// BeginAlignment sets AligningSince.
func (m *Metrics) BeginAlignment() { m.AligningSince.Store(time.Now().UnixNano()) }

// CountLate counts rows that were dropped as late, and notes the time of one of them.
func (m *Metrics) CountLate(rows int, time int64) {
	m.LateRows.Add(int64(rows))
	m.LastLate.Store(time)
}

// Report is connector.Task's.
func (m *Metrics) Report(trouble string) { m.Trouble.Store(&trouble) }

// KeyShare is the most frequent key of one producer's recent rows.
type KeyShare struct {
	Key    string
	Share  float64 // 0 if no key stands out
	Target int     // the subtask that gets it
	Rows   int64   // all that the producer has sent
}

// HotKey holds a KeyShare for any goroutine.
type HotKey struct {
	mu    sync.Mutex
	found KeyShare
}

func (h *HotKey) Store(found KeyShare) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.found = found
}

func (h *HotKey) Load() KeyShare {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.found
}
