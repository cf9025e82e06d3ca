package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/retry"
	"github.com/millrace/millrace/connectors/internal/secure"
	"github.com/millrace/millrace/internal/objects"
)

const (
	defaultPartSize = 16 << 20
	// silence is how long a server may say nothing before its request is tried again.
	silence = time.Minute

	// A request is retried for this long.
	firstPatience   = time.Second      // if the endpoint has never answered, and so may be mistyped
	cleanUpPatience = 10 * time.Second // if nothing could cancel it
	usualPatience   = 10 * time.Minute
)

// client is the connections to one endpoint, as one identity.
type client struct {
	*minio.Core
	partSize  int64
	anonymous bool
	reached   atomic.Bool
}

type clientKey struct {
	settings objects.Settings
	files    awsFiles
}

var clients sync.Map // of clientKey to *client

func clientFor(settings objects.Settings) (*client, error) {
	key := clientKey{settings.Or(fromVariables()), findAWSFiles()}
	c, found := clients.Load(key)
	if !found {
		made, err := newClient(key.settings, key.files)
		if err != nil {
			return nil, err
		}
		c, _ = clients.LoadOrStore(key, made)
	}
	return c.(*client), nil
}

func newClient(s objects.Settings, files awsFiles) (*client, error) {
	profile, err := files.profile(s.Login.Profile)
	if err != nil {
		return nil, err
	}
	s = s.Or(fromProfile(profile))
	endpoint, err := endpointOf(s)
	if err != nil {
		return nil, err
	}
	options := &minio.Options{Secure: endpoint.Scheme == "https", Region: s.Region, MaxRetries: 1}
	options.BucketLookup = map[string]minio.BucketLookupType{"true": minio.BucketLookupPath, "false": minio.BucketLookupDNS}[s.PathStyle]
	if !strings.HasSuffix(endpoint.Hostname(), ".amazonaws.com") { // Amazon is asked for a bucket's region
		options.Region = cmp.Or(s.Region, "us-east-1")
	}
	if options.Creds, err = credentialsOf(s.Login, profile); err != nil {
		return nil, err
	}
	trust, err := (&secure.TLS{CAFile: s.CAFile}).Config()
	if err != nil {
		return nil, err
	}
	options.Transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, TLSClientConfig: trust,
		TLSHandshakeTimeout: silence, ResponseHeaderTimeout: silence, MaxIdleConnsPerHost: 64, IdleConnTimeout: 5 * time.Second, DisableCompression: true,
	}
	core, err := minio.NewCore(endpoint.Host, options)
	return &client{Core: core, partSize: cmp.Or(s.PartSize, defaultPartSize), anonymous: options.Creds == nil}, err
}

func endpointOf(s objects.Settings) (*url.URL, error) {
	text := cmp.Or(s.Endpoint, "s3.amazonaws.com")
	switch {
	case strings.Contains(text, "://"):
	case s.TLS == "false":
		text = "http://" + text
	default:
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery != "" {
		return nil, fmt.Errorf("the S3 endpoint %s is not of the form https://host:port", connector.Masked("", text))
	}
	return u, nil
}

// place is an address, and the client of its bucket.
type place struct {
	*client
	address, bucket, key string
}

// addressOf returns the address of another key in the bucket.
func (p place) addressOf(key string) string {
	return objects.Folder(strings.TrimSuffix(p.address, p.key)) + key
}

// do makes a request, again and again while it fails in a way that may pass.
func (p place) do(ctx context.Context, report func(trouble string), request func() error) error {
	backoff := retry.Backoff{Task: &connector.Task{Context: ctx, Report: report}, What: "S3 at " + p.EndpointURL().Host, Limit: usualPatience}
	if !p.reached.Load() {
		backoff.Limit = firstPatience
	} else if ctx.Done() == nil {
		backoff.Limit = cleanUpPatience
	}
	err := backoff.Do(isTransient, request)
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	if err == nil || answered {
		p.reached.Store(true)
	}
	switch {
	case !answered, isTransient(err):
		return err
	case answer.Code == minio.NoSuchKey, answer.Code == minio.NoSuchUpload:
		return fs.ErrNotExist
	case answer.Code == minio.NoSuchBucket:
		return fmt.Errorf("there is no bucket %s at %s", p.bucket, p.EndpointURL().Host)
	case answer.StatusCode == http.StatusPreconditionFailed:
		return errCondition
	case answer.StatusCode == http.StatusForbidden && p.anonymous:
		return fmt.Errorf("%s: no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, 's3.access-key' and 's3.secret-key', or 's3.use-instance-credentials'", answer.Code)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: %w (check the credentials, and their rights to the bucket)", answer.Code, err)
	}
	return fmt.Errorf("%s: %w", answer.Code, err)
}

var errCondition = errors.New("the object is not the one expected")

func isTransient(err error) bool {
	if answer, ok := errors.AsType[minio.ErrorResponse](err); ok {
		switch answer.Code {
		case "RequestTimeout", "SlowDown", "InternalError", "ConditionalRequestConflict", "OperationAborted":
			return true
		}
		return answer.StatusCode == http.StatusTooManyRequests || answer.StatusCode >= 500 && answer.StatusCode != http.StatusNotImplemented
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, network := errors.AsType[net.Error](err)
	return !untrusted && (network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled))
}
