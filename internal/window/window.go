// Package window is the arithmetic of time windows. Times are milliseconds. A [Spec] works on
// local times, which are wall-clock readings, and a [Clock] converts instants to and from those.
package window

import (
	"errors"
	"fmt"
	"iter"
	"time"
)

// Limit bounds the times, before and after 1970, and the sizes, for which nothing here overflows.
const Limit = 1 << 60

// Spec describes windows [start, end) of a fixed size. They tumble if Slide is Size, and otherwise hop.
type Spec struct {
	Size, Slide int64
	// Offset moves the windows: one starts at this time.
	Offset int64
	// Cumulates makes windows that share a start every Size, and end at each Slide after it.
	Cumulates bool
	// Zone, unless nil, is the zone whose wall clock the windows follow.
	Zone *time.Location
}

// Validate says what is wrong with s.
func (s Spec) Validate() error {
	switch {
	case s.Size <= 0 || s.Slide <= 0:
		return errors.New("a window's size and slide must be at least 1 ms")
	case max(s.Size, s.Slide, s.Offset) > Limit || s.Offset < -Limit:
		return errors.New("a window's size, slide or offset is too large")
	case s.Cumulates && s.Size%s.Slide != 0:
		return fmt.Errorf("the size of cumulating windows (%d ms) must be a multiple of their step (%d ms)", s.Size, s.Slide)
	}
	return nil
}

// String describes the windows. Checkpoints store it, so it must not change.
func (s Spec) String() string {
	text := fmt.Sprintf("tumble %d ms", s.Size)
	if s.Cumulates {
		text = fmt.Sprintf("cumulate %d ms by %d ms", s.Size, s.Slide)
	} else if s.Slide != s.Size {
		text = fmt.Sprintf("hop %d ms by %d ms", s.Size, s.Slide)
	}
	if s.Offset != 0 {
		text += fmt.Sprintf(" offset %d ms", s.Offset)
	}
	if s.Zone != nil {
		text += " in " + s.Zone.String()
	}
	return text
}

// Floor returns the greatest time up to t that is offset plus a multiple of step.
func Floor(t, offset, step int64) int64 {
	rest := (t - offset) % step
	return t - rest - rest>>63&step
}

// Overlaps reports whether a time can be in several windows.
func (s Spec) Overlaps() bool { return s.Slide < s.Size }

// NextEnd returns the least end of a window that is above t.
func (s Spec) NextEnd(t int64) int64 { return Floor(t, s.Offset+s.Size, s.Slide) + s.Slide }

// LastEnd returns the end of the last window that holds t. It is at most t if none does.
func (s Spec) LastEnd(t int64) int64 {
	if s.Cumulates {
		return Floor(t, s.Offset, s.Size) + s.Size
	}
	return Floor(t, s.Offset, s.Slide) + s.Size
}

// Start returns the start of the window with that end.
func (s Spec) Start(end int64) int64 {
	if s.Cumulates {
		return Floor(end-1, s.Offset, s.Size)
	}
	return end - s.Size
}

// Slice returns the longest span around t in which no window starts or ends.
func (s Spec) Slice(t int64) (start, end int64) {
	lastStart, nextEnd := Floor(t, s.Offset, s.Slide), s.NextEnd(t)
	return max(lastStart, nextEnd-s.Slide), min(lastStart+s.Slide, nextEnd)
}

// Windows yields the start and end of each window that holds t, by ascending end.
func (s Spec) Windows(t int64) iter.Seq2[int64, int64] {
	return func(yield func(start, end int64) bool) {
		for end, last := s.NextEnd(t), s.LastEnd(t); end <= last; end += s.Slide {
			if !yield(s.Start(end), end) {
				return
			}
		}
	}
}
