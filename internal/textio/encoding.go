package textio

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/millrace/millrace/connector"
)

// mark is a byte-order mark. The encoding of UTF-8's, and of none, is nil.
type mark struct {
	bytes    string
	encoding encoding.Encoding
}

const maxMarkBytes = 4

var marks = []mark{
	{"\xEF\xBB\xBF", nil},
	{"\xFF\xFE\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{"\x00\x00\xFE\xFF", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{"\xFF\xFE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"\xFE\xFF", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

func findMark(head []byte) mark {
	for _, m := range marks {
		if bytes.HasPrefix(head, []byte(m.bytes)) {
			return m
		}
	}
	return mark{}
}

func readMark(ctx context.Context, file connector.File) (mark, error) {
	r, err := file.Open(ctx)
	if err != nil {
		return mark{}, err
	}
	head, err := ReadStart(r, maxMarkBytes)
	return findMark(head), cmp.Or(err, r.Close())
}

// Open reads a file's text as UTF-8. A byte-order mark is dropped and decides
// the encoding. Without one it is fallback, or the bytes pass through if that is nil.
func Open(ctx context.Context, file connector.File, fallback encoding.Encoding) (io.ReadCloser, error) {
	raw, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	head, err := ReadStart(raw, maxMarkBytes)
	if err != nil {
		return nil, cmp.Or(err, raw.Close())
	}
	m := findMark(head)
	if m.bytes == "" {
		m.encoding = fallback
	}
	text := io.MultiReader(bytes.NewReader(head[len(m.bytes):]), raw)
	if m.encoding != nil {
		text = m.encoding.NewDecoder().Reader(text)
	}
	return struct {
		io.Reader
		io.Closer
	}{text, raw}, nil
}

// fill reads until buffer is full or r ends. Unlike io.ReadFull, it does not
// confuse the end with a reader's own io.ErrUnexpectedEOF.
func fill(r io.Reader, buffer []byte) (n int, ended bool, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = r.Read(buffer[n:])
		n += more
	}
	if errors.Is(err, io.EOF) {
		return n, true, nil
	}
	return n, false, err
}
