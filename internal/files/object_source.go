package files

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/objects"
)

// objectInfo is the fs.FileInfo of an object.
type objectInfo struct{ object objects.Object }

func (i objectInfo) Name() string       { return path.Base(i.object.Address) }
func (i objectInfo) Size() int64        { return i.object.Size }
func (i objectInfo) ModTime() time.Time { return i.object.Modified }
func (objectInfo) Mode() fs.FileMode    { return 0o444 }
func (objectInfo) IsDir() bool          { return false }
func (objectInfo) Sys() any             { return nil }

// listObjects is list for an address.
func listObjects(ctx context.Context, store objects.Store, address string) ([]entry, error) {
	// An error is left to the listing, whose answers say more.
	object, statErr := store.Stat(ctx, address)
	if statErr == nil {
		return []entry{{name: address, info: objectInfo{object}}}, nil
	}
	w := objectWalker{ctx: ctx, store: store, seen: map[string]bool{}}
	err := w.visit(objects.Folder(address), nil, nil)
	if err == nil && !w.exists && isGlob(address) {
		if err = w.glob(address); err == nil && len(w.found) == 0 {
			return nil, fmt.Errorf("no file matches %s: %w", address, fs.ErrNotExist)
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", address, err)
	case !w.exists:
		return nil, fmt.Errorf("cannot read %s: %w", address, statErr)
	case len(w.found) == 0:
		return nil, fmt.Errorf("folder %s %w (names that start with . or _ are skipped)", address, errNoFiles)
	}
	slices.SortFunc(w.found, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return w.found, nil
}

type objectWalker struct {
	ctx    context.Context
	store  objects.Store
	found  []entry
	seen   map[string]bool
	exists bool // something was listed, if only a hidden file
}

func (w *objectWalker) glob(pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("it is neither a file nor a valid pattern: %w", err)
	}
	root := pattern[:strings.LastIndex(pattern[:strings.IndexAny(pattern, "*?[")], "/")+1]
	return w.visit(root, strings.FieldsFunc(pattern[len(root):], func(r rune) bool { return r == '/' }), nil)
}

// visit lists a level at a time while the pattern may rule folders out, and then all the rest at once.
func (w *objectWalker) visit(folder string, parts, folders []string) error {
	prefix, shallow := folder, len(parts) > 0 && parts[0] != "**"
	if shallow {
		prefix += parts[0][:strings.IndexAny(parts[0]+"*", `*?[\`)]
	}
	listed, err := w.store.List(w.ctx, prefix, shallow)
	if err != nil {
		return err
	}
	w.exists = w.exists || len(listed) > 0
	for _, object := range listed {
		below, isFolder := strings.CutSuffix(strings.TrimPrefix(object.Address, folder), "/")
		if below == "" || isFolder && !shallow {
			continue
		}
		names := strings.Split(below, "/")
		trail := slices.Concat(folders, names)
		for _, rest := range advanceAll(parts, names) {
			if isFolder {
				if err := w.visit(object.Address, rest, trail); err != nil {
					return err
				}
			} else if !w.seen[object.Address] && (len(rest) == 0 || len(rest) == 1 && rest[0] == "**") {
				w.seen[object.Address] = true
				w.found = append(w.found, entry{object.Address, objectInfo{object}, trail[:len(trail)-1]})
			}
		}
	}
	return nil
}

// advanceAll is advance for a path's names.
func advanceAll(parts, names []string) (rests [][]string) {
	if len(names) == 0 {
		return [][]string{parts}
	}
	for _, rest := range advance(parts, names[0]) {
		rests = append(rests, advanceAll(rest, names[1:])...)
	}
	return rests
}

// objectFile is one version of an object.
type objectFile struct {
	store  objects.Store
	object objects.Object
}

func (f objectFile) Name() string { return f.object.Address }

func (f objectFile) Size() int64 { return f.object.Size }

func (f objectFile) OpenAt(ctx context.Context) (connector.ReaderAtCloser, error) {
	return f.store.Open(ctx, f.object), nil
}

func (f objectFile) Open(ctx context.Context) (io.ReadCloser, error) {
	return objects.Read(ctx, f.store, f.object), nil
}

// probe looks at an entry that is a regular file or an object.
func (in *inputs) probe(ctx context.Context, e entry) (connector.File, error) {
	info, isObject := e.info.(objectInfo)
	if !isObject {
		return probe(in.fsys, e)
	}
	file, head := objectFile{in.store, info.object}, make([]byte, min(magicBytes, info.Size()))
	at := in.store.Open(ctx, info.object)
	_, err := at.ReadAt(head, 0)
	if err = errors.Join(err, at.Close(), refuseOtherCodecs(e.name, head)); err != nil {
		return nil, err
	}
	if detect(head) != Uncompressed {
		return decompressed{file}, nil
	}
	return file, nil
}

// fingerprint covers at most size bytes of a file. An object cannot grow, and is known by its tag.
func (in *inputs) fingerprint(ctx context.Context, name string, size int64) (fingerprint, fs.FileInfo, error) {
	if in.store == nil {
		return takeFingerprint(in.fsys, name, size)
	}
	object, err := in.store.Stat(ctx, name)
	if err != nil {
		return fingerprint{}, nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return fingerprint{object.Size, crc32.ChecksumIEEE([]byte(object.Tag))}, objectInfo{object}, nil
}

func (in *inputs) checkUnchanged(ctx context.Context, name string, stamp fingerprint) error {
	now, _, err := in.fingerprint(ctx, name, stamp.size)
	if err != nil {
		return err
	}
	return stamp.compare(now, name)
}

// forEach calls visit for 0 to n-1, until one fails: in order for files, and several at once for objects, where each waits for the network.
func (in *inputs) forEach(n int, visit func(i int) error) error {
	const requests = 8
	var next atomic.Int64
	failures := make([]error, n)
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if failures[i] = flow.Guard(func() error { return visit(i) }); failures[i] != nil {
				next.Store(int64(n))
			}
		}
	}
	var others sync.WaitGroup
	for i := 1; in.store != nil && i < min(n, requests); i++ {
		others.Go(work)
	}
	work()
	others.Wait()
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		return failures[i]
	}
	return nil
}
