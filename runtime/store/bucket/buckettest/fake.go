// Package buckettest has stores of objects on loopback: a small fake, and SeaweedFS.
//
// It is internal to Wardrik and may change in any release.
package buckettest

import (
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// The bucket that each store has, and the keys that it takes.
const (
	Bucket    = "wardrik"
	Region    = "us-east-1"
	AccessKey = "test-access"
	SecretKey = "test-secret-Vb8Qm3"
)

// Fake speaks as much of S3 as Wardrik uses, from memory.
type Fake struct {
	*httptest.Server

	mu      sync.Mutex
	objects map[string][]byte
}

// NewFake starts one. Close it.
func NewFake() *Fake {
	f := &Fake{objects: map[string][]byte{}}
	f.Server = httptest.NewServer(http.HandlerFunc(f.serve))
	return f
}

// Size is the bytes of all its objects.
func (f *Fake) Size() (size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, object := range f.objects {
		size += int64(len(object))
	}
	return size
}

func (f *Fake) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	bucket, name, _ := strings.Cut(r.URL.Path[1:], "/")
	f.mu.Lock()
	defer f.mu.Unlock()
	object, exists := f.objects[name]
	switch {
	case err != nil:
		refuse(w, http.StatusBadRequest, "IncompleteBody")
	case !strings.Contains(r.Header.Get("Authorization"), "Credential="+AccessKey+"/"):
		refuse(w, http.StatusForbidden, "InvalidAccessKeyId")
	case bucket != Bucket:
		refuse(w, http.StatusNotFound, "NoSuchBucket")
	case name == "":
		f.list(w, r.URL.Query().Get("prefix"))
	case r.Method == http.MethodPut:
		f.objects[name] = body
	case r.Method == http.MethodDelete:
		delete(f.objects, name)
		w.WriteHeader(http.StatusNoContent)
	case !exists:
		refuse(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = w.Write(object) // the client may have left
	}
}

func (f *Fake) list(w io.Writer, prefix string) {
	type entry struct{ Key string }
	var listing struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []entry
	}
	for _, name := range slices.Sorted(maps.Keys(f.objects)) {
		if strings.HasPrefix(name, prefix) {
			listing.Contents = append(listing.Contents, entry{name})
		}
	}
	_ = xml.NewEncoder(w).Encode(listing) // the client may have left
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}
