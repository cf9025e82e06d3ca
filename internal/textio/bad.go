package textio

import "github.com/millrace/millrace/connector"

// Bad describes a malformed record in the current chunk.
type Bad struct {
	Start, End int    // of the record, without its line ending
	Column     string // may be empty
	Text       []byte // the offending part; nil means the whole record
	Err        error
}

// Locate returns the error for a fault at an offset of the current chunk.
func (c *Chunks) Locate(offset int, bad Bad) *connector.BadRecord {
	record := &connector.BadRecord{File: c.name, Line: c.Line(offset), Column: bad.Column, Text: string(bad.Text), Err: bad.Err}
	if d, ok := c.source.(*messageDecoder); ok {
		record.File = d.origin(d.messageAt(offset))
	}
	return record
}

// Reject applies the policy to a malformed record, and must be called once for
// it. An error fails the job. Otherwise the record has been counted, and the
// caller drops it, or keeps it with NULLs if policy.Action says so.
func (c *Chunks) Reject(policy connector.BadRecordPolicy, bad Bad) error {
	if policy.Action == connector.Fail || policy.DeadLetter != nil {
		if bad.Text == nil || policy.DeadLetter != nil {
			bad.Text = c.buffer[bad.Start:bad.End]
		}
		record := c.Locate(bad.Start, bad)
		if policy.DeadLetter == nil {
			return record
		}
		if d, ok := c.source.(*messageDecoder); ok {
			record.Text = string(d.messages[d.messageAt(bad.Start)])
		}
		c.letters, c.deadLetter = append(c.letters, record), policy.DeadLetter
	}
	if c.rejected++; c.holds {
		return nil
	}
	return c.settle()
}

// settle reports the records that were rejected since the last call.
func (c *Chunks) settle() error {
	letters, rejected := c.letters, c.rejected
	c.letters, c.rejected = nil, 0
	for _, record := range letters {
		if err := c.deadLetter(record); err != nil {
			return err
		}
	}
	if rejected > 0 && c.task.CountBad != nil {
		c.task.CountBad(rejected)
	}
	return nil
}
