// Package codec compresses and decompresses Parquet pages.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a compression method, numbered as in a file.
type Codec int

// The codecs.
const (
	None Codec = iota
	Snappy
	Gzip
	LZO
	Brotli
	LZ4Hadoop
	Zstd
	LZ4Raw
)

var errLength = errors.New("its length is not what its header says")

// The pools hold coders that run no goroutine. Their options are valid, so
// their constructors cannot fail.
var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	zstdReaders = sync.Pool{New: func() any {
		r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		return r
	}}
	zstdWriters = sync.Pool{New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return w
	}}
	brotliReaders = sync.Pool{New: func() any { return brotli.NewReader(nil) }}
)

// Check fails if the codec cannot be read, or cannot make size bytes of stored ones.
func (c Codec) Check(stored, size int) error {
	var ratio int
	switch c {
	case None:
		ratio = 1
	case Snappy:
		ratio = 22
	case LZ4Hadoop, LZ4Raw:
		ratio = 256
	case Gzip:
		ratio = 1033
	case Zstd:
		ratio = 1 << 15
	case Brotli:
		return nil
	case LZO:
		return errors.New("LZO compression is not supported; rewrite the file with snappy or zstd")
	default:
		return fmt.Errorf("compression codec %d is not supported; rewrite the file with snappy or zstd", c)
	}
	if size/ratio > stored {
		return fmt.Errorf("a page of %d bytes claims to hold %d", stored, size)
	}
	return nil
}

// Decompress fills all of dst from src. The codec has passed Check.
func (c Codec) Decompress(dst, src []byte) error {
	if len(dst) == 0 {
		return nil
	}
	if err := c.decompress(dst[:len(dst):len(dst)], src); err != nil {
		return fmt.Errorf("a page does not decompress: %w", err)
	}
	return nil
}

func (c Codec) decompress(dst, src []byte) error {
	switch c {
	case Snappy:
		return decodeSnappy(dst, src)
	case Gzip:
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err := r.Reset(bytes.NewReader(src)); err != nil {
			return err
		}
		return readExactly(dst, r)
	case Brotli:
		r := brotliReaders.Get().(*brotli.Reader)
		if err := errors.Join(r.Reset(bytes.NewReader(src)), readExactly(dst, r)); err != nil {
			return err
		}
		brotliReaders.Put(r)
		return nil
	case Zstd:
		r := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(r)
		out, err := r.DecodeAll(src, dst[:0])
		if err == nil && len(out) == len(dst) && &out[0] != &dst[0] {
			copy(dst, out)
		}
		return exactly(len(dst), len(out), err)
	case LZ4Hadoop:
		// Writers have used this number for bare blocks too.
		if decodeHadoopLZ4(dst, src) {
			return nil
		}
		fallthrough
	case LZ4Raw:
		n, err := lz4.UncompressBlock(src, dst)
		return exactly(len(dst), n, err)
	}
	copy(dst, src)
	return exactly(len(dst), len(src), nil)
}

func exactly(want, got int, err error) error {
	if err == nil && got != want {
		return errLength
	}
	return err
}

// readExactly reads r to its end, where its checksum is verified.
func readExactly(dst []byte, r io.Reader) error {
	if _, err := io.ReadFull(r, dst); err != nil {
		return err
	}
	extra, err := io.CopyN(io.Discard, r, 1)
	if errors.Is(err, io.EOF) {
		return nil
	}
	return exactly(0, int(extra), err)
}

// decodeHadoopLZ4 reads frames of a big-endian length and then blocks, each led by its own.
func decodeHadoopLZ4(dst, src []byte) bool {
	for len(src) >= 4 {
		size := uint64(binary.BigEndian.Uint32(src))
		if size > uint64(len(dst)) {
			return false
		}
		frame := dst[:size:size]
		dst, src = dst[size:], src[4:]
		for len(frame) > 0 {
			if len(src) < 4 || uint64(binary.BigEndian.Uint32(src)) > uint64(len(src)-4) {
				return false
			}
			end := 4 + int(binary.BigEndian.Uint32(src))
			n, err := lz4.UncompressBlock(src[4:end], frame)
			if err != nil {
				return false
			}
			frame, src = frame[n:], src[end:]
		}
	}
	return len(dst) == 0 && len(src) == 0
}

// Bound returns room enough to compress n bytes.
func Bound(n int) int { return n + n/6 + 128 }

// Compress returns src compressed, in buf if that has Bound bytes. The codec
// is None, Snappy, Gzip or Zstd.
func (c Codec) Compress(buf, src []byte) ([]byte, error) {
	switch c {
	case Snappy:
		return s2.EncodeSnappy(buf, src), nil
	case Zstd:
		w := zstdWriters.Get().(*zstd.Encoder)
		defer zstdWriters.Put(w)
		return w.EncodeAll(src, buf[:0]), nil
	case Gzip:
		w := gzipWriters.Get().(*gzip.Writer)
		defer gzipWriters.Put(w)
		out := bytes.NewBuffer(buf[:0])
		w.Reset(out)
		_, err := w.Write(src)
		err = errors.Join(err, w.Close())
		return out.Bytes(), err
	}
	return src, nil
}
