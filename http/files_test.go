package httpapi

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestFileRoutes(t *testing.T) {
	a := start(t, 1)
	const files, page = "/v1/agents/acme/triage/files", "<script>alert(1)</script>"
	a.want(404, "PUT "+files+"/a.md", "text")
	a.want(200, "PUT /v1/agents/acme/triage", echoAgent)
	a.want(200, "GET "+files, "").has("'files':[]", "'next':null")

	a.want(204, "PUT "+files+"/site/messages/index.html", page, "Content-Type: text/html")
	got := a.want(200, "GET /v1/agents/acme%2Ftriage/files/site%2Fmessages%2Findex.html", "", "Accept: text/html")
	for name, want := range map[string]string{
		"Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff",
		"Content-Disposition": "attachment", "Content-Security-Policy": "default-src 'none'; sandbox",
	} {
		if got.header.Get(name) != want || got.text != page {
			t.Errorf("%s: %q, with %q", name, got.header.Get(name), got.text)
		}
	}
	for _, path := range []string{"a/../b", "..%2Fb", "%2Fetc%2Fpasswd", "a//b", "a%5Cb", "a%00b", "shared/x/y", "a/"} {
		a.want(400, "PUT "+files+"/"+path, "text").has("path:")
		a.want(400, "GET "+files+"/"+path, "").has("path:")
	}
	a.want(413, "PUT "+files+"/big", strings.Repeat("x", protocol.MaxUploadBytes+1))

	c, ctx, odd := a.client(a.token), t.Context(), "50% off? #1/ü.md"
	must.Get(0, c.WriteFile(ctx, triage.Agent, odd, `{"not": json`))(t)
	must.Get(0, c.WriteFile(ctx, triage.Agent, "empty", ""))(t)
	if text := must.Get(
		c.ReadFile(ctx, triage.Agent, odd),
	)(t) + must.Get(
		c.ReadFile(ctx, triage.Agent, "empty"),
	)(t); text != `{"not": json` {
		t.Errorf("read %q", text)
	}
	if stored := a.want(200, "GET "+files+"/empty", "").text; stored != "" {
		t.Errorf("the client stored %q", stored)
	}
	first := must.Get(c.Files(ctx, triage.Agent, protocol.Page{Limit: 2}))(t)
	rest := must.Get(c.Files(ctx, triage.Agent, protocol.Page{Limit: 2, After: *first.Next}))(t)
	if first.Files[0].Path != odd || len(rest.Files) != 1 || rest.Files[0].Size != len(page) || rest.Next != nil {
		t.Errorf("pages %+v and %+v", first, rest)
	}
	must.Get(0, c.DeleteFile(ctx, triage.Agent, odd))(t)
	if _, err := c.ReadFile(ctx, triage.Agent, odd); protocol.TypeOf(err) != protocol.NotFound {
		t.Errorf("after a delete: %v", err)
	}
}
