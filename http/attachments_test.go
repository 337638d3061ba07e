package httpapi

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func init() {
	addRules(map[string]rule{"agent.attachment": {protocol.Reader, "A/messages/none/parts/0", 404, 0}})
}

func TestBytesOverHTTP(t *testing.T) {
	a := start(t, 1)
	const agent, png = "/v1/agents/acme/triage", "\x89PNG\r\n\x1a\n\x00\x00"
	a.want(200, "PUT "+agent, echoAgent)
	c, ctx := a.client(a.token), t.Context()

	t.Run("a file has any bytes, and a version", func(t *testing.T) {
		first := a.want(204, "PUT "+agent+"/files/a.png", png).header.Get("ETag")
		got := a.want(200, "GET "+agent+"/files/a.png", "")
		if got.text != png || got.header.Get("ETag") != first || got.header.Get("Content-Type") != "image/png" {
			t.Errorf("got %q with %v, after the version %s", got.text, got.header, first)
		}
		a.want(204, "PUT "+agent+"/files/a.png", "now text", "If-Match: "+first)
		a.want(409, "PUT "+agent+"/files/a.png", png, "If-Match: "+first)
		a.want(409, "DELETE "+agent+"/files/a.png", "", "If-Match: "+first)
		a.want(409, "PUT "+agent+"/files/none", "text", "If-Match: *")

		large := bytes.Repeat([]byte{0, 1, 2}, 3<<20)
		version := must.Get(c.PutFile(ctx, triage.Agent, "large", large, ""))(t)
		read := must.Get(c.GetFile(ctx, triage.Agent, "large"))(t)
		if !bytes.Equal(read.Data, large) || read.Version != version || read.MIMEType != "application/octet-stream" {
			t.Errorf("read %d bytes of %s at %s, after %s", len(read.Data), read.MIMEType, read.Version, version)
		}
		must.Get(0, c.DeleteFileAt(ctx, triage.Agent, "large", version))(t)
	})

	t.Run("an upload that breaks off leaves no file", func(t *testing.T) {
		conn := must.Get(net.Dial("tcp", strings.TrimPrefix(a.url, "http://")))(t)
		defer conn.Close()
		fmt.Fprintf(conn, "PUT %s/files/cut HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n"+
			"Content-Length: 99\r\n\r\n%s", agent, conn.RemoteAddr(), a.token, png)
		must.Get(0, conn.(*net.TCPConn).CloseWrite())(t)
		var answer bytes.Buffer
		must.Get(answer.ReadFrom(conn))(t)
		if !strings.HasPrefix(answer.String(), "HTTP/1.1 400") {
			t.Errorf("answered %q", &answer)
		}
		a.want(404, "GET "+agent+"/files/cut", "")
	})

	t.Run("an archive past the limit is refused before it is sent", func(t *testing.T) {
		conn := must.Get(net.Dial("tcp", strings.TrimPrefix(a.url, "http://")))(t)
		defer conn.Close()
		fmt.Fprintf(conn, "PUT %s2/export HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n"+
			"Content-Length: %d\r\nExpect: 100-continue\r\n\r\n",
			agent, conn.RemoteAddr(), a.token, protocol.MaxArchiveBytes+1)
		equal(t, "status", statusOn(t, conn), http.StatusRequestEntityTooLarge)
		a.want(404, "GET "+agent+"2", "")
	})

	t.Run("a browser runs no attachment", func(t *testing.T) {
		const drawing = `<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>`
		must.Get(c.Ask(ctx, triage, protocol.Ask{ID: "m1", Parts: []protocol.Part{
			{Type: protocol.TextPart, Content: "see"}, protocol.Attach(`ü"; x.svg`, "image/svg+xml", []byte(drawing)),
		}}))(t)
		got := a.want(200, "GET "+agent+"/messages/m1/parts/1", "")
		if got.header.Get("Content-Type") != "text/plain; charset=utf-8" ||
			!strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment;") ||
			!strings.Contains(got.header.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("served with %v", got.header)
		}
		read := must.Get(c.Attachment(ctx, triage, "m1", 1))(t)
		if string(read.Data) != drawing || read.Name != `ü"; x.svg` {
			t.Errorf("read %+v", read)
		}
		a.want(404, "GET "+agent+"/messages/m1/parts/0", "")
		a.want(400, "GET "+agent+"/messages/m1/parts/x", "")
	})
}

func TestManyUploadsStayWithinTheOrgsShare(t *testing.T) {
	a, control := startCramped(t)
	const size = 380 << 10 // two of them leave the org no room for a third
	whole := strings.Repeat("\x00", size)
	var held [2]net.Conn
	for i := range held {
		held[i] = must.Get(net.Dial("tcp", strings.TrimPrefix(a.url, "http://")))(t)
		defer held[i].Close()
		fmt.Fprintf(held[i], "PUT%s/files/%d HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n"+
			"Content-Length: %d\r\n\r\n%s", floodAgent, i, held[i].RemoteAddr(), a.token, size, whole[1:])
		clustertest.Eventually(t, "the upload has its room", func() bool {
			return control.Bodies.Used() >= int64(i+1)*(size-1-routes.SmallBody)
		})
	}
	var more sync.WaitGroup
	for range 5 {
		more.Go(func() { a.shed("PUT"+floodAgent+"/files/more", whole, "large requests") })
	}
	more.Wait()
	clustertest.Eventually(t, "those refused hold nothing", func() bool { return control.Bodies.Used() < 2*size })
	a.want(204, "PUT"+quietAgent+"/files/a", whole[:size/4])

	held[0].Close()
	must.Get(held[1].Write([]byte{0}))(t)
	equal(t, "the status of an upload that had its room", statusOn(t, held[1]), http.StatusNoContent)
	awaitUsed(t, control.Bodies, 0)
	a.want(204, "PUT"+floodAgent+"/files/more", whole)
}

func statusOn(t *testing.T, conn net.Conn) (status int) {
	must.Get(fmt.Fscanf(conn, "HTTP/1.1 %d", &status))(t)
	return status
}
