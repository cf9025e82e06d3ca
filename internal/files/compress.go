package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/textio"
)

// Compression is how a whole file is compressed.
type Compression uint8

// The compressions. ByExtension goes by the output's name: .gz, .zst, or neither.
const (
	ByExtension Compression = iota
	Uncompressed
	Gzip
	Zstd
)

const (
	magicBytes     = 10
	maxZstdWindow  = 128 << 20 // the zstd command's own default limit
	zstdWindow     = 256 << 10
	compressedRead = 32 << 10
)

func (c Compression) forPath(path string) Compression {
	if c != ByExtension {
		return c
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".gz", ".gzip":
		return Gzip
	case ".zst", ".zstd":
		return Zstd
	}
	return Uncompressed
}

func (c Compression) extension() string { return map[Compression]string{Gzip: ".gz", Zstd: ".zst"}[c] }

func detect(head []byte) Compression {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return Gzip
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")), len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18":
		return Zstd // the second is a skippable frame
	}
	return Uncompressed
}

// refuseOtherCodecs keeps a format from taking compressed bytes for text.
func refuseOtherCodecs(name string, head []byte) error {
	var codec string
	switch {
	case bytes.HasPrefix(head, []byte("BZh")) && len(head) == magicBytes && (string(head[4:]) == "1AY&SY" || string(head[4:]) == "\x17rE8P\x90"):
		codec = "bzip2" // a first block, or the end of an empty stream
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		codec = "xz"
	case bytes.HasPrefix(head, []byte("\x04\x22\x4d\x18")):
		codec = "LZ4"
	default:
		return nil
	}
	return fmt.Errorf("%s is compressed with %s, and only gzip and zstd can be read; decompress it first", name, codec)
}

// compressor writes one gzip member or zstd frame between each Reset and Close.
type compressor interface {
	io.WriteCloser
	Reset(w io.Writer)
	Flush() error
}

func (c Compression) newCompressor(w io.Writer) (compressor, error) {
	switch c {
	case Gzip:
		return gzip.NewWriter(w), nil
	case Zstd:
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow), zstd.WithZeroFrames(true))
	case Uncompressed:
		return &passThrough{w}, nil
	}
	return nil, fmt.Errorf("unknown compression %d", c)
}

type passThrough struct{ io.Writer }

func (p *passThrough) Reset(w io.Writer) { p.Writer = w }
func (p *passThrough) Flush() error      { return nil }
func (p *passThrough) Close() error      { return nil }

// decompressed is a file with its compression, if it has any, undone.
type decompressed struct{ stored connector.File }

func (d decompressed) Name() string { return d.stored.Name() }

func (d decompressed) Open(ctx context.Context) (io.ReadCloser, error) {
	raw, err := d.stored.Open(ctx)
	if err != nil {
		return nil, err
	}
	head, err := textio.ReadStart(raw, magicBytes)
	if err != nil {
		return nil, cmp.Or(err, raw.Close())
	}
	buffered := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(head), raw), compressedRead)
	if err := refuseOtherCodecs(d.Name(), head[:min(len(head), magicBytes)]); err != nil {
		return nil, cmp.Or(err, raw.Close())
	}
	r := &decompressor{name: d.Name(), raw: raw}
	switch detect(head) {
	case Gzip:
		r.codec = "gzip"
		r.Reader, err = gzip.NewReader(buffered)
	case Zstd:
		r.codec = "zstd"
		r.Reader, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		r.Reader, err = buffered, nil
	}
	if err != nil {
		return nil, cmp.Or(r.explain(err), raw.Close())
	}
	return r, nil
}

type decompressor struct {
	io.Reader
	name, codec string
	raw         io.Closer
}

func (r *decompressor) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && r.codec != "" && !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) {
		err = r.explain(err)
	}
	return n, err
}

// explain hides io.EOF and io.ErrUnexpectedEOF, which a format could take for the end of its data.
func (r *decompressor) explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: the %s data is cut off", r.name, r.codec)
	}
	return fmt.Errorf("%s: cannot read the %s data: %w", r.name, r.codec, err)
}

func (r *decompressor) Close() error {
	if decoder, ok := r.Reader.(*zstd.Decoder); ok {
		decoder.Close()
	}
	return r.raw.Close()
}
