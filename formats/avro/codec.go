package avro

import (
	"bytes"
	"cmp"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/memory"
)

const codecBzip2 Codec = "bzip2"

var errBlockTooLarge = errors.New("a block decompresses to more than the limit of 1 GiB")

type decompressor struct {
	account  *memory.Account
	page     []byte
	source   bytes.Reader
	inflater io.Reader
}

// decompress lends the contents of a block until the next call.
func (d *decompressor) decompress(codec Codec, src []byte) (_ []byte, err error) {
	d.source.Reset(src)
	switch codec {
	case Uncompressed:
		return src, nil
	case Snappy:
		err = d.unsnappy(src)
	case Zstd:
		d.page, err = block.Unzstd(d.account, d.page, src, maxBlockBytes)
	case Deflate:
		if d.inflater == nil {
			d.inflater = flate.NewReader(&d.source)
		} else if err := d.inflater.(flate.Resetter).Reset(&d.source, nil); err != nil {
			return nil, err
		}
		d.page, err = block.ReadUpTo(d.account, d.page, d.inflater, maxBlockBytes+1)
	default:
		d.page, err = block.ReadUpTo(d.account, d.page, bzip2.NewReader(&d.source), maxBlockBytes+1)
	}
	if len(d.page) > maxBlockBytes {
		err = errBlockTooLarge
	}
	return d.page, err
}

// unsnappy decodes a block that ends in the checksum of its contents.
func (d *decompressor) unsnappy(src []byte) error {
	const maxRatio = 22
	end := max(len(src)-crc32.Size, 0)
	size, err := s2.DecodedLen(src[:end])
	switch {
	case err != nil || size > maxRatio*end:
		return block.Corrupt("a snappy block states a wrong length")
	case size > maxBlockBytes:
		return errBlockTooLarge
	}
	if d.page, err = block.Grow(d.account, d.page[:0], size); err != nil {
		return err
	}
	if _, err := s2.Decode(d.page, src[:end]); err != nil || crc32.ChecksumIEEE(d.page) != binary.BigEndian.Uint32(src[end:]) {
		return block.Corrupt("snappy: %v", cmp.Or(err, s2.ErrCRC))
	}
	return nil
}

// compressor appends a block, compressed, to dst.
type compressor func(dst, src []byte) ([]byte, error)

// The state of these codecs is large, so writers hold it only while they compress.
var (
	deflaters = sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
		return w
	}}
	zstdEncoders = sync.Pool{New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(maxWrittenBlock), zstd.WithZeroFrames(true)) // the options are valid
		return w
	}}
)

func (c Codec) compressor() (compressor, error) {
	switch c {
	case Uncompressed:
		return func(dst, src []byte) ([]byte, error) { return append(dst, src...), nil }, nil
	case Snappy:
		return func(dst, src []byte) ([]byte, error) {
			dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
			dst = dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):cap(dst)], src))]
			return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(src)), nil
		}, nil
	case Deflate:
		return func(dst, src []byte) ([]byte, error) {
			w, out := deflaters.Get().(*flate.Writer), bytes.NewBuffer(dst)
			defer deflaters.Put(w)
			w.Reset(out)
			_, err := w.Write(src)
			err = cmp.Or(err, w.Close())
			return out.Bytes(), err
		}, nil
	case Zstd:
		return func(dst, src []byte) ([]byte, error) {
			w := zstdEncoders.Get().(*zstd.Encoder)
			defer zstdEncoders.Put(w)
			return w.EncodeAll(src, dst), nil
		}, nil
	}
	return nil, fmt.Errorf("the Avro codec %q cannot be written; use Uncompressed, Deflate, Snappy or Zstd", c)
}
