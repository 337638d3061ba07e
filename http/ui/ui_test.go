package ui

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheBundleIsSmall(t *testing.T) {
	size := 0
	for name, f := range files() {
		if size += len(f.gzipped); f.mediaType == "" {
			t.Errorf("%s has no media type", name)
		}
	}
	if t.Logf("%d bytes gzipped", size); size > 150_000 {
		t.Error("the bundle is over 150 KB")
	}
}

func TestServe(t *testing.T) {
	get := func(path, header, value string) (*httptest.ResponseRecorder, bool) {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
		r.Header.Set(header, value)
		return w, Serve(w, r, path)
	}
	page, _ := get("/ui/", "Accept", "text/html")
	if !strings.Contains(page.Body.String(), `src="app.js"`) || !strings.HasPrefix(page.Header().Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the page is %v %s", page.Header(), page.Body)
	}
	if again, _ := get("/ui/", "If-None-Match", page.Header().Get("ETag")); again.Code != http.StatusNotModified {
		t.Errorf("a cached page got %d", again.Code)
	}
	for _, path := range []string{"/", "/ui"} {
		if moved, _ := get(path, "Accept", "*/*"); moved.Header().Get("Location") != "ui/" {
			t.Errorf("%s leads to %q", path, moved.Header().Get("Location"))
		}
	}
	for _, path := range []string{"/v1/agents", "/ui/missing.js", "/ui/../ui.go"} {
		if _, served := get(path, "Accept", "*/*"); served {
			t.Errorf("%s was served", path)
		}
	}
}
