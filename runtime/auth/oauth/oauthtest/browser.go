package oauthtest

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"testing"
)

// Browser keeps cookies, and follows no redirect by itself.
type Browser struct {
	t      testing.TB
	client *http.Client
}

// Page is a response that a Browser got.
type Page struct {
	Status int
	Header http.Header
	Text   string
}

// NewBrowser returns one with no cookies.
func NewBrowser(t testing.TB) *Browser {
	jar, _ := cookiejar.New(nil) // it never fails
	return &Browser{t: t, client: &http.Client{
		Jar: jar, Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Open gets a page. If that fails, so does the test.
func (b *Browser) Open(address string) Page {
	request, err := http.NewRequestWithContext(b.t.Context(), http.MethodGet, address, nil)
	var response *http.Response
	if err == nil {
		response, err = b.client.Do(request)
	}
	if err != nil {
		b.t.Errorf("open %q: %v", address, err)
		return Page{}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return Page{Status: response.StatusCode, Header: response.Header, Text: string(text)}
}

var button = regexp.MustCompile(`<a class="button" href="([^"]+)"`)

// Approve opens a link, goes on to GitHub as user, and returns the callback that it is sent back to. With no user it
// declines.
func (b *Browser) Approve(link, user string) (callback string) {
	page := b.Open(link)
	found := button.FindStringSubmatch(page.Text)
	if found == nil {
		b.t.Fatalf("the page leads nowhere: %d %s", page.Status, page.Text)
	}
	return b.Open(html.UnescapeString(found[1]) + "&login=" + user).Header.Get("Location")
}
