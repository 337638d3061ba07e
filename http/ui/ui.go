// Package ui serves the dashboard. Its source is in src, and `make ui` bundles it into dist.
//
// It is internal to Wardrik and may change in any release.
package ui

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

// Path is where the dashboard is, beside /v1.
const Path = "/ui/"

// policy allows the bundle and the API, and nothing else. With no trusted types, no string can become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed dist
var dist embed.FS

// The system's own table is not used, since some call scripts text/plain.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".txt":  "text/plain; charset=utf-8",
	".svg":  "image/svg+xml",
}

type file struct {
	plain, gzipped []byte
	mediaType, tag string
}

// files fails at nothing: it reads and writes memory.
var files = sync.OnceValue(func() map[string]file {
	all := map[string]file{}
	entries, _ := dist.ReadDir("dist")
	for _, entry := range entries {
		plain, _ := dist.ReadFile("dist/" + entry.Name())
		var gzipped bytes.Buffer
		w := gzip.NewWriter(&gzipped)
		_, _ = w.Write(plain)
		_ = w.Close()
		all[entry.Name()] = file{plain, gzipped.Bytes(), mediaTypes[path.Ext(entry.Name())], fmt.Sprintf(`W/"%.12x"`, sha256.Sum256(plain))}
	}
	return all
})

// Serve answers a request for the dashboard, and reports whether it was one. route is the request's path below any prefix.
func Serve(w http.ResponseWriter, r *http.Request, route string) bool {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	if route == "/ui" || r.URL.Path == "/" {
		// http.Redirect would make this absolute, and lose the prefix.
		w.Header().Set("Location", "ui/")
		w.WriteHeader(http.StatusFound)
		return true
	}
	name, ours := strings.CutPrefix(route, Path)
	if !ours {
		return false
	}
	f, found := files()[cmp.Or(name, "index.html")]
	if found {
		f.serve(w, r)
	}
	return found
}

func (f file) serve(w http.ResponseWriter, r *http.Request) {
	header, body := w.Header(), f.plain
	header.Set("Content-Type", f.mediaType)
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", f.tag)
	header.Add("Vary", "Accept-Encoding")
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		body = f.gzipped
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}
