package csvio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// reader decodes a chunk in passes: bitmaps of separators, their positions,
// the records of one batch, and then a loop for each column in use.
type reader struct {
	*plan
	chunks  *textio.Chunks
	task    *connector.Task
	account *memory.Account

	// The chunk.
	data       []byte // with its slack
	length     int
	scanner    scanner
	bitmaps    []uint64
	separators []int32 // -1, and then the end of every field
	ends       []int32 // the end of every record that is left
	endsPage   []int32
	next       int // the separator before the next record
	unclosed   int // the start of a record whose quote never closes, or -1
	invalid    bool

	// The batch.
	first   []int32 // by row, the separator before it
	last    []int32 // by row, its end
	ragged  []raggedRow
	faults  []fault
	bounds  []int32 // by row, the start and end of one column's text
	misses  []int32 // rows that a fast loop left
	escaped []int32 // rows whose text has doubled quotes
	side    []byte  // text that had to be rewritten
	sel     []int32
	vectors []*columnDecoder
	out     vector.Batch
}

// raggedRow is a row with too few fields.
type raggedRow struct{ row, fields int32 }

// fault is something wrong with a row of the batch.
type fault struct {
	row    int32
	column *columnDecoder // nil for the record as a whole
	text   []byte
	err    error
}

func (p *plan) newReader(task *connector.Task, chunks *textio.Chunks) textio.RecordReader {
	r := &reader{plan: p, chunks: chunks, task: task, account: task.Memory, unclosed: -1}
	for _, column := range p.columns {
		r.vectors = append(r.vectors, r.newColumn(column))
	}
	r.out.Columns = make([]*vector.Vector, len(r.vectors))
	return r
}

func (r *reader) Close() error { return r.chunks.Close() }

func (r *reader) Read() (*vector.Batch, error) {
	for {
		for len(r.ends) == 0 {
			if err := r.nextChunk(); err != nil {
				return nil, err
			}
		}
		r.faults, r.side = r.faults[:0], r.side[:0]
		if r.findRows(); len(r.first) == 0 {
			continue
		}
		for i, c := range r.vectors {
			r.out.Columns[i] = r.decode(c)
		}
		for _, c := range r.vectors {
			c.buffers = [2][]byte{r.data[:r.length], r.side}
		}
		r.out.Len, r.out.Sel = len(r.first), nil
		if len(r.faults) > 0 {
			if err := r.rejectRows(); err != nil {
				return nil, err
			}
		}
		if r.out.Rows() > 0 {
			r.chunks.Reached(int(r.separators[r.next])+1, false)
			return &r.out, nil
		}
	}
}

func (r *reader) AppendStarts(dst []int32) []int32 { return append(dst, r.last...) }

func (r *reader) nextChunk() error {
	if r.unclosed >= 0 {
		bad := textio.Bad{Start: r.unclosed, End: r.length - 1, Err: errUnclosedQuote}
		if bytes.IndexByte(r.data[bad.Start:bad.End], r.newline) >= 0 && r.BadRecords.DeadLetter == nil {
			// Skipping it would drop any number of records and count one.
			return r.chunks.Reject(connector.BadRecordPolicy{}, bad)
		}
		r.unclosed = -1
		if err := r.chunks.Reject(r.BadRecords, bad); err != nil {
			return err
		}
	}
	chunk, err := r.chunks.Next()
	if err != nil {
		return err
	}
	if r.data = chunk[:len(chunk)+textio.Slack]; r.dropsEmptyEnd(r.table) {
		chunk = r.withoutEmptyEnd(chunk)
	}
	r.length = len(chunk)
	n := bitmapWords(chunk)
	r.bitmaps = textio.Resize(r.account, r.bitmaps, 3*n)
	separators, ends := r.bitmaps[:n], r.bitmaps[n:2*n]
	r.scanner = newScanner(r.dialect)
	r.scanner.scan(separators, ends, r.bitmaps[2*n:], chunk)

	// A ragged last record is read past its end before its bounds are put right.
	count := textio.CountBits(separators)
	if size := 1 + count + r.width + simd.PositionsSlack; size > cap(r.separators) {
		if err := r.account.Require(4 * size); err != nil {
			return fmt.Errorf("%s, line %d: a record has too many fields: %w", r.chunks.Name(), r.chunks.Line(0), err)
		}
		r.separators = textio.Resize(r.account, r.separators, size)
	}
	r.separators = r.separators[:cap(r.separators)]
	r.separators[0], r.next = -1, 0
	simd.Positions(r.separators[1:], separators)
	for i := range r.separators[1+count:][:r.width] {
		r.separators[1+count+i] = -1
	}
	r.endsPage = textio.Positions(r.account, r.endsPage, ends)
	if r.ends = r.endsPage; r.scanner.inside != 0 {
		if r.unclosed = 0; len(r.ends) > 0 {
			r.unclosed = int(r.ends[len(r.ends)-1]) + 1
		}
	}
	r.invalid = slices.ContainsFunc(r.vectors, (*columnDecoder).holdsText) && !simd.IsASCII(chunk) && !utf8.Valid(chunk)
	return nil
}

// findRows takes the next batch's records, and leaves out blank lines and comments.
func (r *reader) findRows() {
	// Few rows have many columns, so that the vectors stay within the batch's size.
	limit := min(r.task.BatchRows, max(4*r.task.BatchBytes/(16*max(len(r.vectors), 1)), 1))
	ends := r.ends[:textio.BatchRows(len(r.ends), limit)]
	r.ends, r.ragged = r.ends[len(ends):], r.ragged[:0]
	first, last := textio.Resize(r.account, r.first, len(ends)), textio.Resize(r.account, r.last, len(ends))
	separators, width, at, rows := r.separators, r.width, r.next, 0
	// A record must be longer than this to be sure of holding a value.
	shortest := int32(width + 1)
	if r.padded || r.comment != 0 {
		shortest = math.MaxInt32
	}
	data, suspect := r.data, byte('t'*count(r.noTotals))
	for _, end := range ends {
		fields := width
		first[rows], last[rows] = int32(at), end
		initial := data[separators[at]+1] | 0x20
		if separators[at+width] == end && end-separators[at] > shortest && initial != suspect && initial != ' ' {
			rows++
		} else {
			for fields = 1; separators[at+fields] != end; {
				fields++
			}
			rows += count(r.checkRecord(rows, at, fields))
		}
		at += fields
	}
	r.first, r.last, r.next = first[:rows], last[:rows], at
}

// checkRecord reports whether a record that may be unusual is a row, and notes its faults.
func (r *reader) checkRecord(row, at, fields int) bool {
	start, end := r.separators[at]+1, r.separators[at+fields]
	if r.isComment(r.data[start:]) {
		return false
	}
	if (fields != r.width || r.skipEmpty) && len(r.withoutEmptyEnd(r.data[start:end+1])) == 0 {
		return false
	}
	if r.noTotals && isTotals(r.data[start:end]) {
		r.faults = append(r.faults, fault{row: int32(row), err: errTotals})
	} else if r.padded && fields == r.width && len(bytes.Trim(r.data[r.separators[at+fields-1]+1:end], " \r\"")) > 0 {
		r.faults = append(r.faults, fault{row: int32(row), err: errors.New("the record has a value past the last column")})
	} else if fields != r.width && fields != r.table.columns() {
		r.faults = append(r.faults, fault{row: int32(row), err: widthError{fields, r.table.columns(), r.delimiter}})
	}
	if fields < r.width {
		r.ragged = append(r.ragged, raggedRow{int32(row), int32(fields)})
	}
	return true
}

type widthError struct {
	fields, expected int
	delimiter        byte
}

func (e widthError) Error() string {
	return fmt.Sprintf("the number of fields is %d, not %d, with the delimiter %q; correct it, or see the options Delimiter, SkipLines, Comment and OnBadRecord",
		e.fields, e.expected, e.delimiter)
}

// rejectRows applies the policy to each row with faults, in order, and selects the rows that stay.
func (r *reader) rejectRows() error {
	slices.SortStableFunc(r.faults, func(a, b fault) int { return cmp.Compare(a.row, b.row) })
	r.sel = textio.Resize(r.account, r.sel, len(r.first))[:0]
	faults := r.faults
	for row := range int32(len(r.first)) {
		n := 0
		for n < len(faults) && faults[n].row == row {
			n++
		}
		keep, err := r.rejectRow(faults[:n])
		if err != nil {
			return err
		}
		if faults = faults[n:]; keep {
			r.sel = append(r.sel, row)
		}
	}
	if len(r.sel) < len(r.first) {
		r.out.Sel = r.sel
	}
	return nil
}

func (r *reader) rejectRow(faults []fault) (keep bool, err error) {
	if len(faults) == 0 {
		return true, nil
	}
	policy, reported := r.BadRecords, faults[0]
	keep = policy.Action == connector.KeepWithNulls
	for _, f := range faults {
		keep = keep && (f.column == nil || f.column.Nullable) && !errors.Is(f.err, errTotals)
		if width, ok := errors.AsType[widthError](f.err); ok && r.Plain && width.fields > width.expected {
			keep = false
		}
		// A value that only inference made wrong is not a bad record.
		_, misfit := errors.AsType[misfitError](f.err)
		if misfit && r.learned != nil && (faults[0].column != nil || keep) || errors.Is(f.err, memory.ErrBudget) {
			policy, reported = connector.BadRecordPolicy{}, f
			break
		}
	}
	bad := textio.Bad{Start: int(r.separators[r.first[reported.row]]) + 1, End: int(r.last[reported.row]), Text: reported.text, Err: reported.err}
	if bad.End > bad.Start && r.data[bad.End-1] == '\r' {
		bad.End--
	}
	if reported.column != nil {
		bad.Column = reported.column.Name
	}
	if r.doubtful != nil && bytes.Equal(bytes.ReplaceAll(r.data[bad.Start:bad.End], []byte{r.quote}, nil), r.doubtful) {
		bad.Err = fmt.Errorf("%w; if this record is a header, it does not name the declared columns, so rename them or use the options NoHeader and SkipLines", bad.Err)
	}
	if r.Plain && r.learned == nil && !keep && !errors.Is(bad.Err, memory.ErrBudget) {
		bad.Err = plainError{bad.Err, r.name()}
	}
	return keep, r.chunks.Reject(policy, bad)
}

// plainError replaces an error's remedy with one in terms of a SQL table's options.
type plainError struct {
	error
	format string
}

func (e plainError) Unwrap() error { return e.error }

func (e plainError) Error() string {
	fault, _, _ := strings.Cut(e.error.Error(), "; ")
	return fmt.Sprintf("%s; correct it, or see the options '%[2]s.header', '%[2]s.field-delimiter', '%[2]s.null-literal' and '%[2]s.ignore-parse-errors'", fault, e.format)
}
