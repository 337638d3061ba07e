// Package bucket reaches the S3-compatible store that Settings names.
//
// It is internal to Wardrik and may change in any release.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	dialTime = 3 * time.Second
	// A call may take answerTime, and a second more for each slowestRate bytes.
	answerTime  = 10 * time.Second
	slowestRate = 512 << 10
	attempts    = 2
	// restTime is how long calls fail at once after one has failed, so that they do not each wait for a dead store.
	restTime = 2 * time.Second
)

// Settings reads the document, and the secrets that it refers to.
type Settings interface {
	Read(r *rows.Reader) *config.Settings
	DeploymentSecrets(r *rows.Reader) func(name string) (string, error)
}

// Finder keeps a client for the bucket that Settings names. It is safe for concurrent use.
type Finder struct {
	replica   fsm.Reader
	settings  Settings
	transport *http.Transport

	mu      sync.Mutex
	current *client
}

// NewFinder returns a Finder that has made no connection.
func NewFinder(replica fsm.Reader, from Settings) *Finder {
	return &Finder{replica: replica, settings: from, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialTime}).DialContext,
		TLSHandshakeTimeout: answerTime, ResponseHeaderTimeout: answerTime, IdleConnTimeout: time.Minute,
		MaxIdleConnsPerHost: 16, DisableCompression: true,
	}}
}

// Close drops the connections that are not in use.
func (f *Finder) Close() { f.transport.CloseIdleConnections() }

// access is all that a client is made from.
type access struct{ endpoint, bucket, region, accessKey, secretKey string }

// Bucket is a blob.Buckets. It reads Settings and the keys anew, so a change to either takes effect at once.
func (f *Finder) Bucket() (blob.Bucket, error) {
	r := rows.NewReader(f.replica)
	named := f.settings.Read(r).ObjectStore
	if err := r.Err(); err != nil {
		return nil, err
	}
	if named == nil {
		return nil, blob.ErrNoBucket
	}
	wanted, err := accessTo(*named, f.settings.DeploymentSecrets(r))
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == nil || f.current.access != wanted {
		if f.current, err = newClient(wanted, f.transport); err != nil {
			return nil, err
		}
	}
	return f.current, f.current.resting()
}

func accessTo(o protocol.ObjectStore, secret func(string) (string, error)) (a access, err error) {
	a = access{endpoint: o.Endpoint, bucket: o.Bucket, region: o.Region}
	if a.accessKey, err = settings.Expand(o.AccessKey, secret); err != nil {
		return a, fmt.Errorf("object_store.access_key: %w", err)
	}
	if a.secretKey, err = settings.Expand(o.SecretKey, secret); err != nil {
		return a, fmt.Errorf("object_store.secret_key: %w", err)
	}
	return a, nil
}

type client struct {
	access
	s3 *minio.Core

	mu       sync.Mutex
	failure  error
	failedAt time.Time
}

func newClient(a access, transport http.RoundTripper) (*client, error) {
	address, err := url.Parse(a.endpoint)
	if err != nil {
		return nil, err
	}
	s3, err := minio.NewCore(address.Host, &minio.Options{
		Creds: credentials.NewStaticV4(a.accessKey, a.secretKey, ""), Secure: address.Scheme == "https",
		Region: a.region, Transport: transport, MaxRetries: attempts,
	})
	if err != nil {
		return nil, err
	}
	return &client{access: a, s3: s3}, nil
}

func (c *client) resting() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.failedAt) < restTime {
		return c.failure
	}
	return nil
}

// call bounds a call that moves so many bytes.
func (c *client) call(ctx context.Context, size int, do func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, answerTime+time.Duration(size/slowestRate)*time.Second)
	defer cancel()
	return c.explain(ctx, do(bounded))
}

// explain says why a call failed, to callers of any org. So it has neither the store's address nor its own words,
// which may quote a key.
func (c *client) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	refusal := minio.ToErrorResponse(err)
	cause, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case refusal.Code == minio.NoSuchKey:
		return blob.ErrMissing
	case refusal.StatusCode != 0:
		err = fmt.Errorf("it answered %d (%.64s)", refusal.StatusCode, refusal.Code)
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("it did not answer in time")
	case isNetwork && cause.Op == "dial":
		err = errors.New("no connection could be made to it")
	default:
		err = errors.New("its connection failed, or its certificate is not trusted")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure, c.failedAt = err, time.Now()
	return err
}

func (c *client) Put(ctx context.Context, name string, data []byte) error {
	// Every store takes one plain PUT. The caller reads the object back, which proves more than a signed body would.
	options := minio.PutObjectOptions{DisableMultipart: true, DisableContentSha256: true, SendContentMd5: true}
	return c.call(ctx, len(data), func(ctx context.Context) error {
		_, err := c.s3.Client.PutObject(ctx, c.bucket, name, bytes.NewReader(data), int64(len(data)), options)
		return err
	})
}

func (c *client) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	var data bytes.Buffer
	err := c.call(ctx, limit, func(ctx context.Context) error {
		body, _, _, err := c.s3.GetObject(ctx, c.bucket, name, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		data.Grow(limit + bytes.MinRead)
		_, err = data.ReadFrom(io.LimitReader(body, int64(limit)))
		return err
	})
	return data.Bytes(), err
}

func (c *client) Delete(ctx context.Context, name string) error {
	err := c.call(ctx, 0, func(ctx context.Context) error {
		return c.s3.RemoveObject(ctx, c.bucket, name, minio.RemoveObjectOptions{})
	})
	if errors.Is(err, blob.ErrMissing) {
		return nil
	}
	return err
}

func (c *client) List(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
		for object := range c.s3.ListObjectsIter(ctx, c.bucket, options) {
			if !yield(object.Key, c.explain(ctx, object.Err)) {
				return
			}
		}
	}
}
