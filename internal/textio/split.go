// Package textio holds what line-based formats share: cutting a file into
// chunks of whole records for parallel decoding, character encodings, line
// numbers, the handling of bad records, and a block writer. It also has the
// plainest such format, [Lines].
package textio

import (
	"cmp"
	"context"
	"io"

	"golang.org/x/text/encoding"

	"github.com/millrace/millrace/connector"
)

const (
	defaultSplitBytes = 8 << 20
	minSplitBytes     = 256 << 10
	splitsPerSubtask  = 4
)

// Options says how a file is cut. The zero value cuts at line feeds, with no
// limit on a record but the budget.
type Options struct {
	// Skip is how many bytes of the text, as [Open] gives it, precede the first record.
	Skip int64
	// Encoding is that of a file with no byte-order mark; nil passes bytes through.
	Encoding encoding.Encoding
	// Newline ends a line: '\n' by default.
	Newline byte
	// Cut is for records that a newline does not always end. It returns the
	// length of the whole records at the start of data, or 0. After a 0 it is
	// called again with more data, of which it has seen data[:seen]; otherwise
	// seen is 0 and data starts a record. Calls come one at a time, in file order.
	Cut func(data []byte, seen int) int
	// MaxRecordBytes fails the job at a longer record, with Remedy as its advice.
	// Records that fit in one read are not measured.
	MaxRecordBytes int
	Remedy         string
	// SplitBytes and ChunkBytes replace the usual sizes of a split and of a read.
	SplitBytes int64
	ChunkBytes int

	live bool
}

// NewReader returns the decoder of one split. Its Close must close chunks.
type NewReader func(task *connector.Task, chunks *Chunks) connector.Reader

// Splits divides a file. A random-access file of plain lines becomes byte
// ranges, each with the lines that start in it. Any other is read once, in
// order, by several splits that take chunks in turn and decode them in parallel.
// In a streaming job the splits are connector.Resumable: ranges of a fixed size, or else one [Ordered].
func Splits(ctx context.Context, file connector.File, scan connector.Scan, options Options, newReader NewReader) ([]connector.Split, error) {
	options.Newline = cmp.Or(options.Newline, '\n')
	parallelism := int64(max(scan.Parallelism, 1))
	if random, ok := file.(connector.RandomFile); ok {
		size := cmp.Or(options.SplitBytes, min(max(random.Size()/(splitsPerSubtask*parallelism), minSplitBytes), defaultSplitBytes))
		if scan.Streaming {
			size = cmp.Or(options.SplitBytes, defaultSplitBytes)
		}
		if options.Cut == nil && options.Encoding == nil && (!scan.Streaming || !scan.Ordered) {
			mark, err := readMark(ctx, random)
			if err != nil {
				return nil, err
			}
			if mark.encoding == nil {
				return rangeSplits(random, int64(len(mark.bytes))+options.Skip, size, scan.Streaming, &options, newReader), nil
			}
		}
		parallelism = min(parallelism, random.Size()/size+1)
	}
	if scan.Streaming {
		_, options.live = file.(Live)
		return []connector.Split{&Ordered{file: file, options: &options, newReader: newReader}}, nil
	}
	shared := newSharedText(file, &options)
	splits := make([]connector.Split, parallelism)
	for i := range splits {
		splits[i] = &sharedSplit{text: shared, joins: i > 0, newReader: newReader}
	}
	return splits, nil
}

// Head returns up to n bytes from the start of a file's text, and whether that is all of it.
func Head(ctx context.Context, file connector.File, fallback encoding.Encoding, n int) (head []byte, whole bool, err error) {
	text, err := Open(ctx, file, fallback)
	if err != nil {
		return nil, false, err
	}
	head, err = io.ReadAll(io.LimitReader(text, int64(n)))
	return head, len(head) < n, cmp.Or(err, text.Close())
}
