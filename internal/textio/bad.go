package textio

import "github.com/millrace/millrace/connector"

// Bad describes a malformed record in the current chunk.
type Bad struct {
	Start, End int    // of the record, without its line ending
	Column     string // may be empty
	Text       []byte // the offending part; nil means the whole record
	Err        error
}

// Reject applies the policy to a malformed record, and must be called once for
// it. An error fails the job. Otherwise the record has been counted, and the
// caller drops it, or keeps it with NULLs if policy.Action says so.
func (c *Chunks) Reject(policy connector.BadRecordPolicy, bad Bad) error {
	if policy.Action == connector.Fail || policy.DeadLetter != nil {
		if bad.Text == nil || policy.DeadLetter != nil {
			bad.Text = c.buffer[bad.Start:bad.End]
		}
		record := &connector.BadRecord{File: c.name, Line: c.Line(bad.Start), Column: bad.Column, Text: string(bad.Text), Err: bad.Err}
		if policy.DeadLetter == nil {
			return record
		}
		if err := policy.DeadLetter(record); err != nil {
			return err
		}
	}
	if c.task.CountBad != nil {
		c.task.CountBad(1)
	}
	return nil
}
