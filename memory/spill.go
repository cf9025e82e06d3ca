package memory

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"
)

const (
	diskBlockSize   = 4 << 10
	frameSize       = 128 << 10 // compression works on this much at a time, which bounds its scratch
	frameHeaderSize = 4
	// After a trial of compression that does not pay, this many times its bytes are stored as they are.
	trialBackoff = 64
)

var (
	errCorrupt = errors.New("a block is corrupt")

	frameScratch = sync.Pool{New: func() any {
		scratch := make([]byte, frameHeaderSize+s2.MaxEncodedLen(frameSize))
		return &scratch
	}}
)

// SpillFile holds blocks that do not fit in memory, checksummed, and compressed
// while that pays. Only this process can reach it, and it vanishes with the
// process. It is safe for concurrent use.
type SpillFile struct {
	dir      string
	written  atomic.Int64
	rawUntil atomic.Int64 // compression is skipped until this much is written

	mu     sync.Mutex
	file   *os.File
	closed bool
	end    int64
	free   map[int64][]int64 // the offsets of released blocks, by span
}

// Extent locates a block in a [SpillFile].
type Extent struct {
	Size       int // of the block as it was given
	offset     int64
	span       int64 // its room in the file
	checksum   uint64
	compressed bool
}

// NewSpillFile returns a file that its first write creates in dir, or in the
// system's temporary folder if dir is empty.
func NewSpillFile(dir string) *SpillFile {
	if dir == "" {
		dir = os.TempDir()
	}
	return &SpillFile{dir: dir}
}

func (f *SpillFile) open() (*os.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, fs.ErrClosed
	}
	var err error
	if f.file == nil {
		f.file, err = createUnnamed(f.dir)
	}
	return f.file, err
}

// reserve gives an extent room for size bytes: that of a released block, or else at the end of the file.
func (f *SpillFile) reserve(e *Extent, size int) {
	e.span = int64(size+diskBlockSize-1) &^ (diskBlockSize - 1)
	f.written.Add(e.span)
	f.mu.Lock()
	defer f.mu.Unlock()
	if free := f.free[e.span]; len(free) > 0 {
		e.offset, f.free[e.span] = free[len(free)-1], free[:len(free)-1]
		return
	}
	e.offset, f.end = f.end, f.end+e.span
}

// Write appends a block.
func (f *SpillFile) Write(data []byte) (Extent, error) {
	e := Extent{Size: len(data), checksum: xxh3.Hash(data)}
	file, err := f.open()
	if err == nil && f.written.Load() >= f.rawUntil.Load() {
		e.compressed, err = f.writeFrames(file, data, &e)
		if !e.compressed {
			f.rawUntil.Store(f.written.Load() + trialBackoff*int64(min(max(e.Size, diskBlockSize), frameSize)))
		}
	}
	if err == nil && !e.compressed {
		f.reserve(&e, e.Size)
		_, err = file.WriteAt(data, e.offset)
	}
	if err != nil {
		return Extent{}, fmt.Errorf("cannot spill to the folder %s: %w; choose another with engine.SpillDir, or raise the memory budget", f.dir, withoutPath(err))
	}
	return e, nil
}

// writeFrames writes data as frames, each a length and then its bytes, which
// are compressed if the length is below the frame's size. It writes nothing,
// and reports false, unless the first frame shrinks by a third. What later
// frames save stays a hole. A block of one frame leaves none, because many
// small holes make a file slow to write and to read.
func (f *SpillFile) writeFrames(file *os.File, data []byte, e *Extent) (bool, error) {
	var offset int64
	scratch := frameScratch.Get().(*[]byte)
	defer frameScratch.Put(scratch)
	for start := 0; start < len(data); start += frameSize {
		frame, body := data[start:min(start+frameSize, len(data))], (*scratch)[frameHeaderSize:]
		stored := len(s2.Encode(body, frame))
		if start == 0 && 3*stored > 2*len(frame) {
			return false, nil
		}
		if stored >= len(frame) {
			stored = copy(body, frame)
		}
		if start == 0 {
			frames := (len(data) + frameSize - 1) / frameSize
			f.reserve(e, frames*frameHeaderSize+stored+len(data)-len(frame))
			offset = e.offset
		}
		binary.LittleEndian.PutUint32(*scratch, uint32(stored))
		n, err := file.WriteAt((*scratch)[:frameHeaderSize+stored], offset)
		if err != nil {
			return false, err
		}
		offset += int64(n)
	}
	return true, nil
}

// Read fills the first e.Size bytes of buf with a block.
func (f *SpillFile) Read(e Extent, buf []byte) error {
	buf = buf[:e.Size]
	file, err := f.open()
	switch {
	case err != nil:
	case e.compressed:
		err = readFrames(file, buf, e.offset)
	default:
		_, err = file.ReadAt(buf, e.offset)
	}
	if errors.Is(err, io.EOF) || err == nil && xxh3.Hash(buf) != e.checksum {
		err = errCorrupt
	}
	if err != nil {
		return fmt.Errorf("cannot read what was spilled to the folder %s: %w; check its disk, or choose another with engine.SpillDir", f.dir, withoutPath(err))
	}
	return nil
}

func readFrames(file *os.File, buf []byte, offset int64) error {
	scratch := frameScratch.Get().(*[]byte)
	defer frameScratch.Put(scratch)
	for start := 0; start < len(buf); start += frameSize {
		frame := buf[start:min(start+frameSize, len(buf))]
		if _, err := file.ReadAt((*scratch)[:frameHeaderSize], offset); err != nil {
			return err
		}
		stored := int64(binary.LittleEndian.Uint32(*scratch))
		if stored > int64(len(frame)) {
			return errCorrupt
		}
		body := (*scratch)[:stored]
		if _, err := file.ReadAt(body, offset+frameHeaderSize); err != nil {
			return err
		}
		offset += frameHeaderSize + stored
		if len(body) == len(frame) {
			copy(frame, body)
		} else if n, err := s2.DecodedLen(body); err != nil || n != len(frame) {
			return errCorrupt
		} else if _, err := s2.Decode(frame, body); err != nil {
			return errCorrupt
		}
	}
	return nil
}

// Prefetch asks the system to start reading a block, if it has left the page cache.
func (f *SpillFile) Prefetch(e Extent) {
	if file, err := f.open(); err == nil && e.span > 0 {
		willRead(file, e.offset, e.span)
	}
}

// Release lets a later block take a block's place. Punching a hole would return
// the space at once, but waits for the disk. The block must not be read or released again.
func (f *SpillFile) Release(e Extent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.free == nil {
		f.free = map[int64][]int64{}
	}
	f.free[e.span] = append(f.free[e.span], e.offset)
}

// Close drops all blocks. Closing twice does nothing.
func (f *SpillFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	file := f.file
	f.file, f.closed = nil, true
	if file == nil {
		return nil
	}
	return file.Close()
}

// withoutPath drops the file's name, which no folder lists, from an error.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
