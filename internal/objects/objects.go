// Package objects is what the engine knows of object stores, without linking a client of one.
package objects

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
)

// Schemes are those of S3. The other two name Flink's two implementations of it.
var Schemes = []string{"s3", "s3a", "s3p"}

// Object is one version of a stored object or, if its address ends in a slash, a folder.
type Object struct {
	Address  string
	Size     int64
	Modified time.Time
	Tag      string // changes with the contents
}

// Store holds objects at addresses such as s3://bucket/key. It is safe for concurrent use, and
// retries what may pass. Errors do not name the address. That of an absent object, but not of an
// absent bucket, wraps fs.ErrNotExist.
type Store interface {
	Stat(ctx context.Context, address string) (Object, error)
	// List returns all whose address starts with a prefix or, with shallow, the objects and folders up to the next slash.
	List(ctx context.Context, prefix string, shallow bool) ([]Object, error)
	// Open returns a reader that fails once the object is no longer this version.
	Open(ctx context.Context, object Object) connector.ReaderAtCloser
	// Remove deletes an object. An absent one is no error.
	Remove(ctx context.Context, address string) error

	// CheckWritable fails if an upload to an address would be refused.
	CheckWritable(ctx context.Context, address string) error
	// Start begins an object, which stays unseen until Complete.
	Start(ctx context.Context, address string) Upload
	// Complete shows a finished upload, unless it has done so already. Its error wraps fs.ErrNotExist if the
	// upload is gone and, without replace, fs.ErrExist if there is another object.
	Complete(ctx context.Context, pending Pending, replace bool) error
	// Abandon discards an upload. One that is gone is no error.
	Abandon(ctx context.Context, pending Pending) error
	// AbandonAll discards the uploads, finished or not, whose address starts with a prefix and is chosen.
	AbandonAll(ctx context.Context, prefix string, chosen func(address string) bool) error
}

// Upload is an object that is being written. It holds no descriptor or buffer of its own.
type Upload interface {
	io.Writer
	// Finish makes the upload durable.
	Finish() (Pending, error)
	// Abort discards the upload, also after Finish.
	Abort() error
}

// Pending is a finished upload.
type Pending struct{ Address, Token string }

// NewStore is set by the import of connectors/s3.
var NewStore func(Settings) Store

// IsAddress reports that a path has a scheme, and so is not on disk.
func IsAddress(path string) bool {
	scheme, _, found := strings.Cut(path, "://")
	return found && len(scheme) > 1 && !strings.ContainsAny(scheme, `/\`)
}

// StoreAt returns the store of an address.
func StoreAt(address string, settings Settings) (Store, error) {
	switch scheme, _, _ := strings.Cut(address, "://"); {
	case !slices.Contains(Schemes, scheme):
		return nil, fmt.Errorf("the path %s has the scheme %s; only local files and s3:// are supported", connector.Masked("", address), scheme)
	case NewStore == nil:
		return nil, fmt.Errorf(`%s:// is not linked into this program; add import _ "github.com/millrace/millrace/connectors/s3"`, scheme)
	}
	return NewStore(settings), CheckAddress(address)
}

// CheckAddress fails if an address has no bucket, or has credentials, which plans and errors would show.
func CheckAddress(address string) error {
	_, rest, _ := strings.Cut(address, "://")
	if bucket, _, _ := strings.Cut(rest, "/"); bucket == "" || strings.ContainsAny(bucket, ":@") {
		return fmt.Errorf("%s is not of the form s3://bucket/key; the endpoint and credentials are settings, not part of the path", connector.Masked("", address))
	}
	return nil
}

// Folder returns an address with one final slash.
func Folder(address string) string { return strings.TrimRight(address, "/") + "/" }

// Read reads an object from its start.
func Read(ctx context.Context, store Store, object Object) io.ReadCloser {
	at := store.Open(ctx, object)
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(at, 0, object.Size), at}
}
