package s3

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/millrace/millrace/internal/objects"
)

const (
	maxParts    = 10_000
	partTimeout = 5 * time.Minute // for a part of the default size
	// markKey is the metadata by which an object is known as that of an upload.
	markKey = "Millrace-Upload"
)

// token is what completes an upload. Checkpoints store it, inside the file sink's versioned state.
type token struct {
	ID   string   `json:"id,omitempty"` // empty for an object of no bytes
	Mark string   `json:"mark"`
	Tags []string `json:"tags,omitempty"`
}

func (t token) marked() minio.PutObjectOptions {
	return minio.PutObjectOptions{UserMetadata: map[string]string{markKey: t.Mark}, DisableContentSha256: true}
}

func parseToken(pending objects.Pending) (t token, err error) {
	if json.Unmarshal([]byte(pending.Token), &t) != nil || t.Mark == "" {
		return t, fmt.Errorf("%s is not an upload to S3: %w", pending.Address, fs.ErrNotExist)
	}
	return t, nil
}

// upload is a multipart upload, which begins with its first part.
type upload struct {
	ctx     context.Context
	store   *store
	address string
	token

	spool  spool
	filled int64
	sum    hash.Hash
	err    error // after which the contents are unknown
}

func (s *store) Start(ctx context.Context, address string) objects.Upload {
	return s.newUpload(ctx, address)
}

func (s *store) newUpload(ctx context.Context, address string) *upload {
	return &upload{ctx: ctx, store: s, address: address, token: token{Mark: rand.Text()}, sum: md5.New()}
}

func (u *upload) Write(p []byte) (n int, _ error) {
	for n < len(p) && u.err == nil {
		var more int
		more, u.err = u.fill(p[n:])
		n += more
	}
	return n, u.err
}

func (u *upload) fill(p []byte) (int, error) {
	if u.spool.file == nil {
		at, err := u.store.locate(u.ctx, u.address)
		if err != nil {
			return 0, err
		}
		if u.spool, err = u.store.spools.take(at.partSize); err != nil {
			return 0, err
		}
	}
	n, err := u.spool.file.WriteAt(p[:min(int64(len(p)), u.spool.size-u.filled)], u.spool.offset+u.filled)
	if err != nil {
		return n, fmt.Errorf("cannot keep a part in %s: %w", u.spool.file.Name(), errors.Unwrap(err))
	}
	u.sum.Write(p[:n])
	if u.filled += int64(n); u.filled == u.spool.size {
		err = u.sendPart()
	}
	return n, err
}

func (u *upload) initiate() error {
	return u.store.at(u.ctx, u.address, func(p place) (err error) {
		u.ID, err = p.NewMultipartUpload(u.ctx, p.bucket, p.key, u.marked())
		return err
	})
}

func (u *upload) sendPart() error {
	if len(u.Tags) == maxParts {
		return fmt.Errorf("an object has at most %d parts; raise 's3.upload.min.part.size', or write part files", maxParts)
	}
	if u.ID == "" {
		if err := u.initiate(); err != nil {
			return err
		}
	}
	options := minio.PutObjectPartOptions{Md5Base64: base64.StdEncoding.EncodeToString(u.sum.Sum(nil)), DisableContentSha256: true}
	return u.store.at(u.ctx, u.address, func(p place) error {
		ctx, cancel := context.WithTimeout(u.ctx, partTimeout*time.Duration(max(1, u.filled/defaultPartSize)))
		defer cancel()
		part, err := p.PutObjectPart(ctx, p.bucket, p.key, u.ID, len(u.Tags)+1, io.NewSectionReader(u.spool.file, u.spool.offset, u.filled), u.filled, options)
		if err == nil {
			u.Tags, u.filled = append(u.Tags, part.ETag), 0
			u.sum.Reset()
		}
		return err
	})
}

func (u *upload) releaseSpool() {
	if u.spool.file != nil {
		u.store.spools.release(u.spool)
		u.spool = spool{}
	}
}

func (u *upload) Finish() (objects.Pending, error) {
	defer u.releaseSpool()
	if u.err == nil && u.filled > 0 {
		u.err = u.sendPart()
	}
	text, err := json.Marshal(u.token)
	return objects.Pending{Address: u.address, Token: string(text)}, errors.Join(u.err, err)
}

func (u *upload) Abort() error {
	u.releaseSpool()
	return u.store.abort(context.WithoutCancel(u.ctx), u.address, u.ID)
}

func (s *store) Abandon(ctx context.Context, pending objects.Pending) error {
	t, err := parseToken(pending)
	if err != nil {
		return err
	}
	return s.abort(ctx, pending.Address, t.ID)
}

func (s *store) Complete(ctx context.Context, pending objects.Pending, replace bool) error {
	t, err := parseToken(pending)
	if err != nil {
		return err
	}
	parts := make([]minio.CompletePart, len(t.Tags))
	for i, tag := range t.Tags {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: tag}
	}
	var options minio.PutObjectOptions
	if t.ID == "" {
		options = t.marked()
	}
	if !replace {
		options.SetMatchETagExcept("*")
	}
	err = s.at(ctx, pending.Address, func(p place) (err error) {
		if t.ID == "" {
			_, err = p.PutObject(ctx, p.bucket, p.key, http.NoBody, 0, "", "", options)
		} else {
			_, err = p.CompleteMultipartUpload(ctx, p.bucket, p.key, t.ID, parts, options)
		}
		return err
	})
	if errors.Is(err, errCondition) {
		err = fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// An earlier attempt or run may have done it.
	switch info, headErr := s.head(ctx, pending.Address); {
	case unlessAbsent(headErr) != nil:
		return headErr
	case info.UserMetadata[markKey] == t.Mark:
		return nil
	}
	return err
}
