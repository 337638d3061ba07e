package buckettest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/wardrikd/wardrik/protocol"
)

// Store is a store of objects that a test can look into, watch and kill. It is SeaweedFS if WARDRIK_SEAWEEDFS names
// that program, and else a Fake.
type Store struct {
	// URL is the endpoint for Settings.
	URL string

	t       testing.TB
	direct  *minio.Client
	seaweed *seaweed
	killed  atomic.Bool
	watcher atomic.Pointer[func(method string)]
}

// Start starts a store, which stops when the test ends.
func Start(t testing.TB) *Store {
	s := &Store{t: t}
	var backend *url.URL
	if program := os.Getenv("WARDRIK_SEAWEEDFS"); program != "" {
		s.seaweed = newSeaweed(t, program)
		backend = &url.URL{Scheme: "http", Host: s.seaweed.address}
	} else {
		fake := NewFake()
		t.Cleanup(fake.Close)
		backend = &url.URL{Scheme: "http", Host: fake.Listener.Addr().String()}
	}
	var err error
	s.direct, err = minio.New(backend.Host, &minio.Options{
		Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: Region, MaxRetries: 1,
	})
	s.check(err)
	s.Revive()

	proxy := httputil.NewSingleHostReverseProxy(backend)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = func(response *http.Response) error {
		if watch := s.watcher.Load(); watch != nil && response.Request.URL.RawQuery == "" {
			(*watch)(response.Request.Method)
		}
		return nil
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.killed.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	s.URL = front.URL
	return s
}

// Settings has a cluster use the store, and move to it whatever sleeps. secret names the secret that holds SecretKey.
func (s *Store) Settings(secret string) *protocol.ObjectStore {
	return &protocol.ObjectStore{
		Endpoint: s.URL, Bucket: Bucket, Region: Region,
		AccessKey: AccessKey, SecretKey: "${" + secret + "}", ColdAfterDays: new(1e-6),
	}
}

// Watch has watch called when the store has carried out a call on an object, before the caller hears of it.
func (s *Store) Watch(watch func(method string)) { s.watcher.Store(&watch) }

// Kill stops the store as a crash would.
func (s *Store) Kill() {
	s.killed.Store(true)
	if s.seaweed != nil {
		s.seaweed.kill()
	}
}

// Revive starts the store again, with what it had.
func (s *Store) Revive() {
	if s.seaweed != nil {
		s.seaweed.start(s.direct)
	}
	s.killed.Store(false)
}

// Names lists the objects under a prefix.
func (s *Store) Names(prefix string) (names []string) {
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
	for object := range s.direct.ListObjectsIter(s.t.Context(), Bucket, options) {
		s.check(object.Err)
		names = append(names, object.Key)
	}
	return names
}

// Get returns an object.
func (s *Store) Get(name string) []byte {
	object, err := s.direct.GetObject(s.t.Context(), Bucket, name, minio.GetObjectOptions{})
	s.check(err)
	defer object.Close()
	data, err := io.ReadAll(object)
	s.check(err)
	return data
}

// Put writes an object.
func (s *Store) Put(name string, data []byte) {
	options := minio.PutObjectOptions{DisableContentSha256: true}
	_, err := s.direct.PutObject(s.t.Context(), Bucket, name, bytes.NewReader(data), int64(len(data)), options)
	s.check(err)
}

// Delete removes an object.
func (s *Store) Delete(name string) {
	s.check(s.direct.RemoveObject(s.t.Context(), Bucket, name, minio.RemoveObjectOptions{}))
}

func (s *Store) check(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}
