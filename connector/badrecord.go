package connector

import (
	"fmt"
	"strings"
)

// BadRecord is the error for a record that cannot be decoded.
type BadRecord struct {
	File   string
	Line   int64  // where the record starts, from 1; 0 if the format has no lines
	Column string // the field's name, or a position in the line; may be empty
	Text   string // the offending text; for a dead letter, the whole record
	Err    error  // the cause, and the remedy
}

func (b *BadRecord) Error() string {
	const maxShown = 120
	var s strings.Builder
	s.WriteString(b.File)
	if b.Line > 0 {
		fmt.Fprintf(&s, ", line %d", b.Line)
	}
	if b.Column != "" {
		fmt.Fprintf(&s, ", column %s", b.Column)
	}
	fmt.Fprintf(&s, ": %q", b.Text[:min(len(b.Text), maxShown)])
	if len(b.Text) > maxShown {
		s.WriteString("...")
	}
	fmt.Fprintf(&s, ": %v", b.Err)
	return s.String()
}

func (b *BadRecord) Unwrap() error { return b.Err }

// BadRecordAction is what a format does with a malformed record.
type BadRecordAction uint8

const (
	// Fail fails the job.
	Fail BadRecordAction = iota
	// Skip drops the record and counts it.
	Skip
	// KeepWithNulls makes each bad field NULL and counts the record, as Flink's
	// ignore-parse-errors does. A record with no readable fields, or whose bad
	// field cannot be NULL, is skipped.
	KeepWithNulls
)

// BadRecordPolicy is a format's answer to malformed records. The zero value fails the job.
type BadRecordPolicy struct {
	Action BadRecordAction
	// DeadLetter, if set, receives each malformed record, and Fail then means
	// Skip. Subtasks may call it concurrently. Its error fails the job.
	DeadLetter func(record *BadRecord) error
}
