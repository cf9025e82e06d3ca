package keyed

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/millrace/millrace/internal/state"
)

// A file of the log is a run of blocks. Each has a header and then records of one cache.
const (
	headerSize = 16 // a checksum of the rest of the block, the size of the records, the cache's id
	// spoolBytes is how much of a file stays in memory.
	spoolBytes = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// logWriter builds a file of the log in memory or, if it grows large, in a local file.
type logWriter struct {
	folder *folder
	name   string
	buffer []byte
	file   *os.File
	size   int64
}

// writeCache writes the entries of a level or above, and gives them that level.
// Deletions are left out unless there is something older for them to override.
func (w *logWriter) writeCache(c *cache, words int, level uint8, deletions bool) error {

	if c.top < level {
		return nil
	}
	c.top = level
	for id := 0; id < len(c.marks); {
		start := len(w.buffer)
		block := append(w.buffer, make([]byte, headerSize)...)
		for ; id < len(c.marks) && len(block)-start < batchBytes; id++ {
			mark := c.marks[id]
			if mark&levelMask < level {
				continue
			}
			c.marks[id] = mark&deleted | level
			if deletions || mark&deleted == 0 {
				block = c.appendLogged(block, int32(id), words)
			}
		}
		if err := w.endBlock(block, start, c.logID); err != nil {
			return err
		}
	}
	return nil
}

func (w *logWriter) endBlock(buffer []byte, start int, logID uint64) error {
	block := buffer[start:]
	if len(block) == headerSize {
		return nil
	}
	binary.LittleEndian.PutUint32(block[4:], uint32(len(block)-headerSize))
	binary.LittleEndian.PutUint64(block[8:], logID)
	binary.LittleEndian.PutUint32(block, crc32.Checksum(block[4:], castagnoli))
	w.buffer, w.size = buffer, w.size+int64(len(block))
	if len(buffer) < spoolBytes {
		return nil
	}
	return w.spool()
}

func (w *logWriter) spool() error {
	if w.file == nil {
		path, err := w.folder.path(w.name)
		if err != nil {
			return err
		}
		if w.file, err = os.Create(path); err != nil {
			return err
		}
	}
	_, err := w.file.Write(w.buffer)
	w.buffer = w.buffer[:0]
	return err
}

func (w *logWriter) close() error {
	if w.file == nil {
		return nil
	}
	err := errors.Join(w.spool(), w.file.Close())
	w.buffer = nil
	return err
}

func (w *logWriter) upload(ctx context.Context, files state.Files) (state.File, error) {
	if w.file == nil {
		return files.Put(ctx, w.name, func(to io.Writer) error {
			_, err := to.Write(w.buffer)
			return err
		})
	}
	file, err := files.PutLocal(ctx, w.name, w.file.Name())
	return file, errors.Join(err, os.Remove(w.file.Name()))
}

// readLog gives visit the records of each block whose cache is wanted, once their checksum holds.
func readLog(ctx context.Context, files state.Files, file state.File, wanted func(logID uint64) bool, visit func(logID uint64, records []byte) error) (err error) {
	source, err := files.Open(ctx, file)
	if err != nil {
		return fmt.Errorf("file %s: %w", file.Name, err)
	}
	defer func() {
		if err = errors.Join(err, source.Close()); err != nil {
			err = fmt.Errorf("file %s: %w", file.Name, err)
		}
	}()
	reader, block := bufio.NewReaderSize(source, batchBytes), make([]byte, headerSize)
	for left := file.Size; left > 0; left -= int64(len(block)) {
		if _, err := io.ReadFull(reader, block[:headerSize]); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		size := int64(binary.LittleEndian.Uint32(block[4:]))
		if headerSize+size > left {
			return errDamaged
		}
		block = slices.Grow(block[:headerSize], int(size))[:headerSize+size]
		if _, err := io.ReadFull(reader, block[headerSize:]); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		if binary.LittleEndian.Uint32(block) != crc32.Checksum(block[4:], castagnoli) {
			return errDamaged
		}
		if logID := binary.LittleEndian.Uint64(block[8:]); wanted(logID) {
			if err := visit(logID, block[headerSize:]); err != nil {
				return err
			}
		}
	}
	extra, err := io.Copy(io.Discard, reader)
	if extra > 0 {
		return errDamaged
	}
	return err
}
