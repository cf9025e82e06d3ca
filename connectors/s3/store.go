package s3

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/millrace/millrace/internal/objects"
)

// store implements objects.Store.
type store struct {
	settings objects.Settings
	spools   spools
	// reportOf finds in a context who hears of retries.
	reportOf func(context.Context) func(trouble string)
}

func (s *store) locate(ctx context.Context, address string) (place, error) {
	_, rest, _ := strings.Cut(address, "://")
	bucket, key, _ := strings.Cut(rest, "/")
	c, err := clientFor(s.settings.Or(objects.SettingsOf(ctx)).Or(configuredFor(bucket)))
	return place{c, address, bucket, key}, err
}

// at makes a request at an address.
func (s *store) at(ctx context.Context, address string, request func(p place) error) error {
	p, err := s.locate(ctx, address)
	if err != nil {
		return err
	}
	return p.do(ctx, s.reportOf(ctx), func() error { return request(p) })
}

func (s *store) head(ctx context.Context, address string) (info minio.ObjectInfo, err error) {
	err = s.at(ctx, address, func(p place) (err error) {
		if p.key == "" || strings.HasSuffix(p.key, "/") {
			return fs.ErrNotExist
		}
		info, err = p.StatObject(ctx, p.bucket, p.key, minio.StatObjectOptions{})
		return err
	})
	return info, err
}

func objectOf(address string, info minio.ObjectInfo) objects.Object {
	return objects.Object{Address: address, Size: info.Size, Modified: info.LastModified, Tag: strings.Trim(info.ETag, `"`)}
}

func (s *store) Stat(ctx context.Context, address string) (objects.Object, error) {
	info, err := s.head(ctx, address)
	return objectOf(address, info), err
}

func (s *store) List(ctx context.Context, prefix string, shallow bool) (listed []objects.Object, err error) {
	err = s.at(ctx, prefix, func(p place) error {
		listed = nil
		for info := range p.ListObjectsIter(ctx, p.bucket, minio.ListObjectsOptions{Prefix: p.key, Recursive: !shallow}) {
			if info.Err != nil {
				return info.Err
			}
			listed = append(listed, objectOf(p.addressOf(info.Key), info))
		}
		return ctx.Err() // which cuts a listing short
	})
	return listed, err
}

func (s *store) Remove(ctx context.Context, address string) error {
	return unlessAbsent(s.at(ctx, address, func(p place) error { return p.RemoveObject(ctx, p.bucket, p.key, minio.RemoveObjectOptions{}) }))
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// checkBucket fails if an address cannot be listed. Some servers would make a bucket that is written to.
func (s *store) checkBucket(ctx context.Context, address string) error {
	return s.at(ctx, address, func(p place) error {
		for info := range p.ListObjectsIter(ctx, p.bucket, minio.ListObjectsOptions{Prefix: p.key, MaxKeys: 1}) {
			return info.Err
		}
		return ctx.Err()
	})
}

func (s *store) CheckWritable(ctx context.Context, address string) error {
	if err := s.checkBucket(ctx, address); err != nil {
		return err
	}
	trial := s.newUpload(ctx, address)
	return errors.Join(trial.initiate(), trial.Abort())
}

func (s *store) AbandonAll(ctx context.Context, prefix string, chosen func(address string) bool) error {
	const pageSize = 1000
	found := map[string]string{} // addresses by upload id
	for page := (minio.ListMultipartUploadsResult{IsTruncated: true}); page.IsTruncated; {
		err := s.at(ctx, prefix, func(p place) error {
			next, err := p.ListMultipartUploads(ctx, p.bucket, p.key, page.NextKeyMarker, page.NextUploadIDMarker, "", pageSize)
			if err != nil {
				return err
			}
			page = next
			for _, upload := range page.Uploads {
				if address := p.addressOf(upload.Key); strings.HasPrefix(address, prefix) && chosen(address) {
					found[upload.UploadID] = address
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for id, address := range found {
		if err := s.abort(ctx, address, id); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) abort(ctx context.Context, address, id string) error {
	if id == "" {
		return nil
	}
	return unlessAbsent(s.at(ctx, address, func(p place) error { return p.AbortMultipartUpload(ctx, p.bucket, p.key, id) }))
}
