package jdbc

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"math"
	"math/bits"
	"strings"

	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	// PostgreSQL counts from the year 2000.
	epochDays   = 10957
	epochMicros = epochDays * convert.SecondsPerDay * 1_000_000
)

func (c *postgresConn) copy(ctx context.Context, t *target, cells []byte) error {
	d := postgres{}
	command := "COPY " + nameOf(d, t.table) + " (" + namesOf(d, t.columns) + ") FROM STDIN"
	var data io.Reader
	if t.binary {
		command += " (FORMAT binary)"
		data = io.MultiReader(strings.NewReader(copyHeader), bytes.NewReader(cells), strings.NewReader(copyTrailer))
	} else {
		c.copied = appendCopyText(c.copied[:0], cells)
		data = bytes.NewReader(c.copied)
	}
	_, err := c.CopyFrom(ctx, data, command)
	return database.Explained(err)
}

var copyEscapes = [256]byte{'\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func appendCopyText(dst, cells []byte) []byte {
	for row := range rowsOf(cells) {
		for _, cell := range row {
			if cell == nil {
				dst = append(dst, `\N`...)
			}
			for _, c := range cell {
				if escape := copyEscapes[c]; escape != 0 {
					dst, c = append(dst, '\\'), escape
				}
				dst = append(dst, c)
			}
			dst = append(dst, '\t')
		}
		dst[len(dst)-1] = '\n'
	}
	return dst
}

// binaryForm returns the function that writes a column in PostgreSQL's binary form. It is nil
// for rare types, and where a value may not fit: those go as text, for the server to check.
func binaryForm(b database.Binding) convert.AppendFunc {
	from, to := b.Type, b.Column.Type
	order := binary.BigEndian
	switch {
	case from.Kind == vector.String && (isText(b.Column) || b.Column.Base == "json"), from.Kind == vector.Bytes:
		return database.Text(from, database.Raw)
	case from.Kind == vector.String && b.Column.Base == "jsonb":
		return func(dst []byte, v *vector.Vector, row int) []byte { return append(append(dst, 1), v.Bytes(row)...) }
	case database.IsTimestamp(from):
		perMicro := from.UnitsPerSecond() / 1_000_000
		return func(dst []byte, v *vector.Vector, row int) []byte {
			micros, _ := convert.FloorDiv(database.At[int64](v, row), perMicro)
			return order.AppendUint64(dst, uint64(micros-epochMicros))
		}
	case from.Kind != to.Kind || b.Column.Base == "oid":
		return nil
	}
	switch from.Kind {
	case vector.Bool:
		return func(dst []byte, v *vector.Vector, row int) []byte { return append(dst, database.At[uint8](v, row)) }
	case vector.Int16:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return order.AppendUint16(dst, database.At[uint16](v, row))
		}
	case vector.Int32, vector.Float32:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return order.AppendUint32(dst, database.At[uint32](v, row))
		}
	case vector.Int64, vector.Float64:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return order.AppendUint64(dst, database.At[uint64](v, row))
		}
	case vector.Date:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return order.AppendUint32(dst, uint32(database.At[int32](v, row)-epochDays))
		}
	case vector.Time:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return order.AppendUint64(dst, uint64(database.At[int64](v, row)/1000))
		}
	case vector.Decimal:
		if from.Width() == 8 {
			return func(dst []byte, v *vector.Vector, row int) []byte {
				return appendNumeric(dst, vector.Widen(database.At[int64](v, row)), int(from.Scale))
			}
		}
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return appendNumeric(dst, database.At[vector.Int128](v, row), int(from.Scale))
		}
	}
	return nil
}

// appendNumeric writes the count of digits in base 10,000, the weight of the first, the sign, the scale and the digits.
func appendNumeric(dst []byte, value vector.Int128, scale int) []byte {
	const base, negative = 10_000, 0x4000
	sign := uint16(0)
	if value.Hi < 0 {
		sign, value = negative, value.Neg()
	}
	var digits [vector.MaxPrecision/4 + 3]uint16
	count, hi, lo := 0, uint64(value.Hi), value.Lo
	divisor := uint64(base)
	if partial := scale % 4; partial > 0 { // the last digit is padded with zeros
		divisor = uint64(convert.Pow10Int64(partial))
	}
	for ; hi|lo != 0; count, divisor = count+1, base {
		var digit uint64
		lo, digit = bits.Div64(hi%divisor, lo, divisor)
		hi /= divisor
		digits[count] = uint16(digit * (base / divisor))
	}
	weight := count - 1 - (scale+3)/4
	for _, field := range [...]uint16{uint16(count), uint16(weight & math.MaxUint16), sign, uint16(scale)} {
		dst = binary.BigEndian.AppendUint16(dst, field)
	}
	for ; count > 0; count-- {
		dst = binary.BigEndian.AppendUint16(dst, digits[count-1])
	}
	return dst
}
