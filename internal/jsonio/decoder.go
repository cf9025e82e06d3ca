package jsonio

import (
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/millrace/millrace/internal/infer"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// DecoderConfig says what a [Decoder] makes of records.
type DecoderConfig struct {
	Schema vector.Schema
	// Columns are the indexes in Schema of the columns to decode.
	Columns []int
	// BatchRows and BatchBytes limit a batch, as in connector.Task.
	BatchRows, BatchBytes int
	// Multiline lets records span lines. Bad syntax is then an error, and not a
	// [Fault], because nothing shows where the next record starts.
	Multiline bool
	// KeepWithNulls keeps the rows of records that have bad fields, where those can be NULL.
	KeepWithNulls bool
	// DateOrder is that of dates whose year comes last.
	DateOrder infer.Order

	chunked    bool                   // texts are cut by a [cutter]
	inferred   vector.Schema          // if set, values are not coerced, and other fields are faults
	dateOrders map[string]infer.Order // by path; they override DateOrder
	check      func(d *Decoder)       // may report more faults once the values are converted
}

// Fault is a malformed record, with the first thing that was found wrong with it.
type Fault struct {
	textio.Bad
	At  int // the position of the offending text
	row int
}

func (f *Fault) Error() string { return f.Err.Error() }

func (f *Fault) Unwrap() error { return f.Err }

// Decoder turns JSON text into batches, in two passes: the first checks each
// record and notes where its wanted values are, and the second converts those a
// column at a time. It belongs to one goroutine, and its memory to its account.
type Decoder struct {
	records
	config   DecoderConfig
	account  *memory.Account
	root     *column // a row for each record, sound or not
	maxRows  int
	rows     int
	verdicts []verdict // by row
	faults   []Fault
	fatal    error

	buffers [2][]byte // what views refer to
	scratch []byte
	sel     []int32
	out     vector.Batch
}

// The indexes of Decoder.buffers.
const (
	inputBuffer = iota
	rewrittenBuffer
)

type verdict = uint8

const (
	sound verdict = iota
	kept
	dropped
)

// NewDecoder returns a decoder with no text. The account may be nil.
func NewDecoder(account *memory.Account, config DecoderConfig) *Decoder {
	d := &Decoder{config: config, account: account}
	d.multiline, d.chunked = config.Multiline, config.chunked
	d.root = &column{Field: vector.Field{Type: vector.StructOf(config.Schema...)}, members: newMembers(), fields: make([]*column, len(config.Schema))}
	// A new field is lost only to a scan that wants them all.
	d.root.closed = config.inferred != nil && len(config.Columns) == len(config.Schema)
	for _, f := range config.inferred {
		if !slices.Contains(config.Schema.Names(), f.Name) { // a partition folder supplies it
			d.root.Type.Fields, d.root.fields = append(slices.Clip(d.root.Type.Fields), f), append(d.root.fields, nil)
		}
	}
	for _, i := range config.Columns {
		d.root.fields[i] = d.newColumn(config.Schema[i], config.Schema[i].Name)
		d.out.Columns = append(d.out.Columns, &d.root.fields[i].out)
	}
	d.maxRows = max(min(config.BatchRows, 2*config.BatchBytes/d.root.rowBytes()), 1)
	d.Reset(make([]byte, 0, textio.Slack))
	return d
}

// Reset starts on a text of whole records, under 2 GiB long, to which batches
// will refer. Its capacity must exceed its length by textio.Slack bytes, and the
// first of those is overwritten.
func (d *Decoder) Reset(text []byte) {
	d.reset(d.account, text)
	d.start()
	d.buffers[inputBuffer], d.fatal = text, nil
}

// Next lends the next batch, which may have no rows, and the faults among its
// records in order. It returns io.EOF at the end of the text. Any other error is a *Fault.
func (d *Decoder) Next() (*vector.Batch, []Fault, error) {
	d.root.forget(0, d.rows)
	d.rows, d.faults, d.buffers[rewrittenBuffer] = 0, d.faults[:0], d.buffers[rewrittenBuffer][:0]
	for d.fatal == nil && d.rows < d.maxRows && d.locateRecord() {
	}
	if d.fatal == nil && d.rows == 0 {
		return nil, nil, io.EOF
	}
	if d.fatal == nil {
		d.convertFields(d.root, d.rows)
	}
	if d.fatal != nil {
		return nil, nil, d.fatal
	}
	if d.config.check != nil {
		d.config.check(d)
	}
	d.out.Len, d.out.Sel = d.rows, nil
	if len(d.faults) > 0 {
		d.settleFaults()
	}
	return &d.out, d.faults, nil
}

// locateRecord adds a row for the next record, if there is one.
func (d *Decoder) locateRecord() bool {
	root, row, start := d.root, d.rows, d.next
	if d.inArray || d.at(start) != '{' {
		if start = d.seek(); start == len(d.text) {
			return false
		}
	}
	if row == len(root.kinds) {
		if !d.reserve(root, min(max(4*row, 16), d.maxRows), d.next) {
			return false
		}
		d.verdicts = grow(d.account, d.verdicts, len(root.kinds))
	}
	d.rows++
	d.verdicts[row] = sound
	end := broken
	if start == broken {
		start = d.next
	} else {
		root.spans[row].start = int32(start)
		end = d.locate(root, row, start, 0)
	}
	if end == broken || !d.finish(end) {
		d.rejectSyntax(row, start)
		return true
	}
	if root.kinds[row] != object {
		root.spans[row] = span{int32(start), int32(end)}
		d.report(root.spans[row], "", errNotObject, true)
	}
	return true
}

// settleFaults orders the faults, gives each its record, and leaves the dropped rows out of the batch.
func (d *Decoder) settleFaults() {
	slices.SortFunc(d.faults, func(a, b Fault) int { return a.row - b.row })
	for i := range d.faults {
		record := d.root.spans[d.faults[i].row]
		d.faults[i].Start, d.faults[i].End = int(record.start), int(record.end)
	}
	d.sel = textio.Resize(d.account, d.sel, d.rows)[:0]
	for row, v := range d.verdicts[:d.rows] {
		if v != dropped {
			d.sel = append(d.sel, int32(row))
		}
	}
	if len(d.sel) < d.rows {
		d.out.Sel = d.sel
	}
}

// report notes a fault in the record that holds some text. Unless drop is set, the policy may keep its row.
func (d *Decoder) report(at span, path string, err error, drop bool) {
	row := sort.Search(d.rows, func(row int) bool { return d.root.spans[row].start > at.start }) - 1
	if d.verdicts[row] == sound {
		bad := textio.Bad{Column: path, Text: d.text[at.start:at.end], Err: err}
		d.faults, d.verdicts[row] = append(d.faults, Fault{Bad: bad, At: int(at.start), row: row}), kept
	}
	if drop || !d.config.KeepWithNulls {
		d.verdicts[row] = dropped
	}
}

func (d *Decoder) rejectSyntax(row, start int) {
	if d.multiline {
		d.fatal = d.syntaxFault()
		return
	}
	if d.verdicts[row] != sound {
		d.faults = d.faults[:len(d.faults)-1]
	}
	d.faults, d.verdicts[row] = append(d.faults, *d.syntaxFault()), dropped
	d.faults[len(d.faults)-1].row = row
	d.root.forget(row, row+1)
	d.root.spans[row] = span{int32(start), int32(d.skipLine())}
}

// reserve makes room for n rows in c, or sets d.fatal for the record at a position.
func (d *Decoder) reserve(c *column, n, at int) bool {
	if err := d.account.Require((n - len(c.kinds)) * c.rowBytes()); err != nil {
		d.fatal = &Fault{At: at, Bad: textio.Bad{Column: c.path, Text: d.excerpt(at), Err: fmt.Errorf("the record has too many values: %w", err)}}
		return false
	}
	c.grow(d.account, n)
	return true
}
