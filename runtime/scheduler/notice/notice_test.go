package notice

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

func TestRetriesLastAnHour(t *testing.T) {
	first := time.Unix(0, 0)
	now, failures := first, 1
	for ; ; failures++ {
		at, again := Retry(failures, first, now)
		if !again {
			break
		}
		if wait := at.Sub(now); wait < time.Second/2 || wait > maxWait || failures == 1 && wait > time.Second {
			t.Fatalf("wait %d is %s", failures, wait)
		}
		now = at
	}
	if lasted := now.Sub(first); lasted < time.Hour || lasted > time.Hour+maxWait || failures > 40 {
		t.Errorf("%d tries in %s", failures, lasted)
	}
}

func TestCheck(t *testing.T) {
	for want, n := range map[string]protocol.Notify{
		"notify.on[1]:":       {To: protocol.Names{"a"}, On: []string{"parked", ""}},
		"notify.to:":          {On: []string{"failed"}},
		"notify: has 17 targ": {To: make(protocol.Names, maxTargets+1)},
	} {
		var problems protocol.Problems
		if Check(&n, &problems); len(problems) != 1 || !strings.HasPrefix(problems[0], want) {
			t.Errorf("got %q, want %s", problems, want)
		}
	}
}

func TestFailuresShowNoSecret(t *testing.T) {
	const hidden = "hunter2"
	echoing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("do") {
		case "hang-up":
			panic(http.ErrAbortHandler)
		case "redirect":
			http.Redirect(w, r, "/"+hidden, http.StatusFound)
		default:
			http.Error(w, r.URL.Path, http.StatusForbidden)
		}
	}))
	defer echoing.Close()
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	client := NewClient()
	defer client.CloseIdleConnections()

	secrets := func(name string) (string, error) {
		if name == "NONE" {
			return "", errors.New("no secret NONE")
		}
		return hidden, nil
	}
	for want, target := range map[string]protocol.NotifyTarget{
		"answered 403":   {URL: echoing.URL + "/${S}"},
		"no redirects":   {URL: echoing.URL + "/${S}?do=redirect"},
		"no valid HTTP":  {URL: echoing.URL + "/${S}?do=hang-up"},
		"certificate":    {URL: untrusted.URL + "/${S}"},
		"is not valid":   {URL: echoing.URL + "/%zz${S}"},
		"whsec_":         {URL: echoing.URL, Secret: "${S}"},
		"no secret NONE": {URL: echoing.URL + "/${S}", Secret: "${NONE}"},
	} {
		got := fmt.Sprint(Post(t.Context(), client, Destination{NotifyTarget: target, Secrets: secrets}, protocol.Event{}))
		if !strings.Contains(got, want) || strings.Contains(got, hidden) || strings.Contains(got, "127.0.0.1") {
			t.Errorf("got %q, want %q and nothing of the URL", got, want)
		}
	}
	if got := describe(&url.Error{URL: hidden, Err: &net.DNSError{Name: hidden}}).Error(); !strings.Contains(got, "resolved") || strings.Contains(got, hidden) {
		t.Errorf("an unknown host: %s", got)
	}
}

func TestATargetWithNoSecretGetsNoSignature(t *testing.T) {
	headers := make(chan http.Header, 1)
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header }))
	defer target.Close()
	if err := Post(t.Context(), target.Client(), Destination{NotifyTarget: protocol.NotifyTarget{URL: target.URL}}, protocol.Event{}); err != nil {
		t.Fatal(err)
	}
	if got := <-headers; got.Get("webhook-id") == "" || got.Get("webhook-signature") != "" {
		t.Errorf("the headers are %v", got)
	}
}
