package flow

import "time"

// Clock is processing time, in milliseconds since 1970. It is safe for concurrent use.
type Clock interface {
	Now() int64
	// At calls f, which must not wait, on any goroutine once the time is reached, unless cancel comes first.
	At(time int64, f func()) (cancel func())
}

// SystemClock is the machine's time.
type SystemClock struct{}

func (SystemClock) Now() int64 { return time.Now().UnixMilli() }

func (SystemClock) At(millis int64, f func()) func() {
	const furthest = 1 << 50 // beyond this, the conversion would overflow
	timer := time.AfterFunc(time.Until(time.UnixMilli(min(max(millis, 0), furthest))), f)
	return func() { timer.Stop() }
}
