package csvio

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/infer"
	"github.com/millrace/millrace/vector"
)

// filled returns the number of cells that are not blank.
func (r record) filled() (n int) {
	for _, c := range r.cells {
		n += count(len(infer.Trim(c.text)) > 0)
	}
	return n
}

// weight is filled, but a remark that starts with # counts once whatever commas it has.
func (r record) weight(width int) int {
	if len(r.cells) != width && bytes.HasPrefix(r.cells[0].text, []byte("#")) {
		return 1
	}
	return r.filled()
}

// names reads a header. A blank name becomes f and its position, and a repeated one gains a number.
func (r record) names() []string {
	names, used := make([]string, len(r.cells)), map[string]bool{}
	repeats := map[string]int{}
	for i, c := range r.cells {
		text := c.text
		if !utf8.Valid(text) {
			if converted, err := appendWindows1252(nil, text); err == nil {
				text = converted
			}
		}
		base := strings.TrimSpace(string(text))
		if base == "" {
			base = positionalName(i)
		}
		for names[i] = base; used[names[i]]; names[i] = base + "_" + strconv.Itoa(repeats[base]+1) {
			repeats[base]++
		}
		used[names[i]] = true
	}
	return names
}

func positionalName(i int) string { return "f" + strconv.Itoa(i) }

func schemaOf(names []string) vector.Schema {
	schema := make(vector.Schema, len(names))
	for i, name := range names {
		schema[i].Name = name
	}
	return schema
}

// findHeader returns the index of the header among the table's first records, or -1.
func (f *format) findHeader(t *table, schema vector.Schema) int {
	switch {
	case f.NoHeader:
		return -1
	case schema != nil:
		if header := t.findNamedHeader(schema); header >= 0 || !f.Header {
			return header
		}
		return 0
	}
	if header := findHeaderBelowTitle(t.rows); header >= 0 || !f.Header && isData(t.rows) {
		return header
	}
	return 0
}

// findNamedHeader looks for the record that names most declared columns. Only
// records with fewer values than it has may precede it.
func (t *table) findNamedHeader(schema vector.Schema) int {
	header, heaviest, width := -1, 0, usualWidth(t.rows)
	t.matched = 0
	for i, r := range t.rows {
		weight := r.weight(width)
		if weight <= heaviest {
			continue
		}
		heaviest = weight
		named := schemaOf(r.names())
		for field, c := range r.cells {
			if len(infer.Trim(c.text)) == 0 {
				named[field].Name = ""
			}
		}
		matched := 0
		for _, field := range schema {
			_, err := named.Find(field.Name)
			matched += count(err == nil)
		}
		// A value may happen to equal a column's name, so a partial match must also look like a header.
		if matched > t.matched && (matched == len(schema) || r.isWords() && (i == 0 || 2*matched >= len(schema) && matched > 1)) {
			header, t.matched = i, matched
		}
	}
	return header
}

func isTyped(column *infer.Column) bool {
	return column.Type(column.Evidence(false)).Kind != vector.String
}

func (c cell) isTyped() bool {
	var column infer.Column
	column.Add(c.text)
	return isTyped(&column) || len(c.text) > 0 && len(bytes.Trim(c.text, "0123456789")) == 0
}

func (r record) isWords() bool { return !slices.ContainsFunc(r.cells, cell.isTyped) }

// headsTypedColumn reports that the first record has a word above a column of numbers, dates or booleans.
func headsTypedColumn(rows []record) bool {
	for i, c := range rows[0].cells {
		var below infer.Column
		for _, r := range rows[1:] {
			if len(r.cells) == len(rows[0].cells) {
				below.Add(r.cells[i].text)
			}
		}
		if isTyped(&below) && len(c.text) > 0 && !c.isTyped() {
			return true
		}
	}
	return false
}

// findHeaderBelowTitle looks for a full record of words with only sparser ones above it.
func findHeaderBelowTitle(rows []record) int {
	width, fullest, above := usualWidth(rows), 0, 0
	for _, r := range rows {
		fullest = max(fullest, min(r.weight(width), width))
	}
	for i, r := range rows {
		weight := r.weight(width)
		if len(r.cells) == width && weight > max(above, 1) && 4*weight >= 3*fullest && r.isWords() {
			setApart := i > 0 && above <= 1 && (width > 2 || rows[i-1].filled() == 0 || bytes.HasPrefix(rows[i-1].cells[0].text, []byte("#")))
			if i == 0 || setApart || headsTypedColumn(rows[i:]) {
				return i
			}
		}
		above = max(above, weight)
	}
	return -1
}

// isData reports that the first record is like those below it, and so is no header.
func isData(rows []record) bool {
	return !rows[0].isWords() && !headsTypedColumn(rows) && !isSeries(rows) && !hasYearsAboveOtherValues(rows)
}

// isSeries reports a first record whose numbers are years in a row, as a pivot table's are, or 0, 1, 2 after a blank.
func isSeries(rows []record) bool {
	var numbers []int
	for _, c := range rows[0].cells {
		if n, err := strconv.Atoi(string(infer.Trim(c.text))); err == nil {
			numbers = append(numbers, n)
		} else if c.isTyped() {
			return false
		}
	}
	for i, n := range numbers {
		if n != numbers[0]+i {
			return false
		}
	}
	return len(numbers) > 1 && (isYear(numbers[0]) || numbers[0] == 0 && len(rows[0].cells[0].text) == 0)
}

func isYear(n int) bool { return 1800 <= n && n <= 2200 }

func (c cell) isYear() bool {
	n, err := strconv.Atoi(string(infer.Trim(c.text)))
	return err == nil && isYear(n)
}

// hasYearsAboveOtherValues reports a first record of words and several different
// years, in any order, above columns that are mostly not years.
func hasYearsAboveOtherValues(rows []record) bool {
	years, below, yearsBelow := map[string]bool{}, 0, 0
	for i, c := range rows[0].cells {
		if !c.isTyped() {
			continue
		}
		if !c.isYear() || years[string(c.text)] {
			return false
		}
		years[string(c.text)] = true
		for _, r := range rows[1:] {
			if i < len(r.cells) && len(r.cells[i].text) > 0 {
				below, yearsBelow = below+1, yearsBelow+count(r.cells[i].isYear())
			}
		}
	}
	return len(years) > 1 && 4*yearsBelow < below
}

// place returns the field of each column of the schema. An inferred schema must account for every field.
func (t *table) place(schema vector.Schema, inferred bool) ([]int, error) {
	fields := make([]int, len(schema))
	if t.names == nil {
		if t.columns() != len(schema) && len(schema) > 0 {
			return nil, fmt.Errorf("it has no header that names the columns %s, and has %d fields to a record, not %d; its first record is %.120q",
				strings.Join(schema.Names(), ", "), t.columns(), len(schema), t.firstText())
		}
		for i := range fields {
			fields[i] = i
		}
		return fields, nil
	}
	header := schemaOf(t.names)
	for i, field := range schema {
		var err error
		if fields[i], err = header.Find(field.Name); err != nil && inferred {
			return nil, fmt.Errorf("its header differs from the first file's: %w", err)
		} else if err != nil {
			return nil, fmt.Errorf("its header has %w (to match columns by position, use the options NoHeader and SkipLines)", err)
		}
	}
	if inferred && len(t.names) > len(schema) {
		return nil, fmt.Errorf("it has the columns %s, and the first file only %s; declare the columns to read",
			strings.Join(t.names, ", "), strings.Join(schema.Names(), ", "))
	}
	return fields, nil
}

func (t *table) firstText() []byte {
	var texts [][]byte
	for _, r := range t.rows[:min(len(t.rows), 1)] {
		for _, c := range r.cells {
			texts = append(texts, c.text)
		}
	}
	return bytes.Join(texts, []byte{t.delimiter})
}
