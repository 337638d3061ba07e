package session_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

// peer is the far end of a pipe with no buffer, played by the test.
type peer struct {
	t        *testing.T
	from, to chan []byte
	closed   chan struct{}
	log      bytes.Buffer
	*session.Session
}

type pipe struct{ *peer }

func (p pipe) Read() ([]byte, error) {
	select {
	case message := <-p.to:
		return message, nil
	case <-p.closed:
		return nil, io.EOF
	}
}

func (p pipe) Write(message []byte) error {
	select {
	case p.from <- message:
		return nil
	case <-p.closed:
		return io.ErrClosedPipe
	}
}

func (p pipe) Close() { close(p.closed) }

type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
}

func (p *peer) expect(method string) (m message) {
	if err := json.Unmarshal(<-p.from, &m); err != nil || m.Method != method {
		p.t.Errorf("got %q (%v), want %q", m.Method, err, method)
	}
	return m
}

func (p *peer) say(format string, args ...any) { p.to <- fmt.Appendf(nil, format, args...) }

func (p *peer) answer(method, result string) message {
	m := p.expect(method)
	p.say(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	return m
}

// withPeer runs test on a fake clock, with a session whose peer chose revision.
func withPeer(t *testing.T, revision string, test func(*testing.T, *peer)) {
	synctest.Test(t, func(t *testing.T) {
		p := &peer{t: t, from: make(chan []byte), to: make(chan []byte), closed: make(chan struct{})}
		go func() {
			hello := p.answer("initialize", `{"protocolVersion":"`+revision+`","capabilities":{},"serverInfo":{"name":"p"}}`)
			if !bytes.Contains(hello.Params, []byte(`"protocolVersion":"2025-06-18"`)) {
				t.Errorf("initialized with %s", hello.Params)
			}
			p.expect("notifications/initialized")
		}()
		log := slog.New(slog.NewTextHandler(&p.log, nil))
		var err error
		p.Session, err = session.Open(t.Context(), session.NewStream(pipe{p}, log), session.Options{
			Source: "w", Logger: log, CallTimeout: session.CallTimeout, ListChanged: func() {},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		synctest.Wait()
		test(t, p)
	})
}

func (p *peer) call(ctx context.Context, progress func(tool.Progress)) tool.Outcome {
	outcome, err := p.Call(ctx, tool.Call{ID: "call_1", Name: "w/t", Target: protocol.Target{Agent: "agt_1"}}, progress)
	if err != nil {
		return session.Failed(err)
	}
	return outcome
}

func TestAcceptsThePeersRevision(t *testing.T) {
	for _, revision := range []string{"2024-11-05", "2025-11-25", "2031-01-01"} {
		withPeer(t, revision, func(t *testing.T, p *peer) {
			go p.answer("tools/call", `{"content":[]}`)
			if got := p.call(t.Context(), nil); got.Fate != tool.Answered {
				t.Errorf("with %s: %+v", revision, got)
			}
		})
	}
}

func TestCallCarriesMetaAndExactArguments(t *testing.T) {
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		for want, call := range map[string]tool.Call{
			`{"name":"a/b","arguments":{"id":12345678901234567890},"_meta":{"agent":{"key":"acme/@maria/notes","org":"acme","user":"maria","name":"notes"},` +
				`"conversation":"C1","run":"r","principal":"acme/@maria","idempotencyKey":"call_1","progressToken":"call_1"}}`: {
				ID: "call_1", Name: "w/a/b", Arguments: []byte("{\"id\":\n12345678901234567890}"), Run: "r", Principal: "acme/@maria",
				Target: protocol.Target{Agent: "acme/@maria/notes", Conversation: "C1"},
			},
			`{"name":"t","arguments":{},"_meta":{"agent":{"key":"agt_1","name":"agt_1"},"run":"r","idempotencyKey":"c","progressToken":"c"}}`: {
				ID: "c", Name: "w/t", Run: "r", Target: protocol.Target{Agent: "agt_1"},
			},
		} {
			go func() {
				if _, err := p.Call(t.Context(), call, nil); err != nil {
					t.Error(err)
				}
			}()
			if got := p.answer("tools/call", `{}`).Params; string(got) != want {
				t.Errorf("sent %s\nwant %s", got, want)
			}
			synctest.Wait()
		}
	})
}

func TestResults(t *testing.T) {
	deep := `{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`
	flat := `{"a":"\"` + strings.Repeat("[", 99) + `"}`
	unreadable := tool.Outcome{Fate: tool.MayHaveRun, IsError: true, Text: "the answer was not an MCP tool result"}
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		for result, want := range map[string]tool.Outcome{
			`{"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}`:                   {Text: "a\nb"},
			`{"content":[{"type":"image","data":"AAAAAA==","mimeType":"image/png"}]}`:               {Text: "[image: image/png, 4 bytes not shown]"},
			`{"content":[{"type":"audio","data":"AAAA","mimeType":"audio/wav"}]}`:                   {Text: "[audio: audio/wav, 3 bytes not shown]"},
			`{"content":[{"type":"resource","resource":{"uri":"x:a","text":"hello"}}]}`:             {Text: "[resource: x:a]\nhello"},
			`{"content":[{"type":"resource","resource":{"uri":"x:a","blob":"AAAA"}}]}`:              {Text: "[resource: x:a, 3 bytes not shown]"},
			`{"content":[{"type":"resource_link","uri":"x:a","name":"A","description":"the one"}]}`: {Text: "[link: x:a, A, the one]"},
			`{"content":[{"type":"video"}],"structuredContent":null}`:                               {Text: "[video: not shown]"},
			`{"structuredContent":{"id": 12345678901234567890}}`:                                    {Text: `{"id":12345678901234567890}`, Structured: true},
			`{"content":[{"type":"text","text":"a"}],"structuredContent":` + flat + `}`:             {Text: flat, Beside: "a", Structured: true},
			`{"structuredContent":` + deep + `}`:                                                    {Text: deep},
			`{"structuredContent":{"a":"` + "\xff" + `"}}`:                                          {Text: "{\"a\":\"\uFFFD\"}", Structured: true},
			`{"isError":true,"content":[{"type":"text","text":"no"}],"structuredContent":{"a":1}}`:  {Text: "no\n" + `{"a":1}`, IsError: true},
			`{"isError":true,"structuredContent":{"a":1}}`:                                          {Text: `{"a":1}`, IsError: true},
			`{"isError":true,"_meta":{"costUsd":0.07}}`:                                             {Text: "the tool failed and did not say why", IsError: true, CostMicroUSD: new(int64(70000))},
			`{"_meta":{"costUsd":1e300}}`:                                                           {CostMicroUSD: new(int64(1e12))},
			`{"_meta":{"costUsd":-1}}`:                                                              {},
			`{"_meta":{"costUsd":"lots"}}`:                                                          {},
			`null,"error":{"code":-32602,"message":"unknown tool"}`:                                 {Text: "unknown tool", IsError: true},
			`null`:             unreadable,
			`{"content":"hi"}`: unreadable,
		} {
			if want.Fate == "" {
				want.Fate = tool.Answered
			}
			go p.answer("tools/call", result)
			if got := p.call(t.Context(), nil); !reflect.DeepEqual(got, want) {
				t.Errorf("%s\n got %+v\nwant %+v", result, got, want)
			}
		}
	})
}

func TestCutStructuredResultIsNoLongerJSON(t *testing.T) {
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		go p.answer("tools/call", `{"structuredContent":{"a":"`+strings.Repeat("x", 1<<20)+`"}}`)
		if got := p.call(t.Context(), nil); got.Structured || !got.Truncated || len(got.Text) > protocol.MaxToolResultBytes {
			t.Errorf("structured %v, truncated %v, %d bytes", got.Structured, got.Truncated, len(got.Text))
		}
	})
}

func TestTimeoutCancelsTheCall(t *testing.T) {
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		start, outcome := time.Now(), make(chan tool.Outcome)
		go func() { outcome <- p.call(t.Context(), nil) }()
		call := p.expect("tools/call")
		if got := <-outcome; got.Fate != tool.MayHaveRun || time.Since(start) != time.Minute {
			t.Errorf("after %v: %+v", time.Since(start), got)
		}
		if got, want := p.expect("notifications/cancelled").Params, `{"reason":"timed out","requestId":`+string(call.ID)+`}`; string(got) != want {
			t.Errorf("cancelled with %s, want %s", got, want)
		}
	})
}

func TestCallBehindAStuckWriteIsNotSent(t *testing.T) {
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		if first, second := p.call(t.Context(), nil), p.call(t.Context(), nil); first.Fate != tool.MayHaveRun || second.Fate != tool.NotSent {
			t.Errorf("first %+v, second %+v", first, second)
		}
	})
}

func TestGateAndClosedStreamStopACall(t *testing.T) {
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		gated := session.WithGate(t.Context(), func() error { return errors.New("fenced") })
		if got := p.call(gated, nil); got.Fate != tool.NotSent || got.Text != "fenced" {
			t.Errorf("at a shut gate: %+v", got)
		}
		go p.answer("tools/list", `{"tools":[]}`) // and so no call came before it
		if _, err := p.Tools(t.Context()); err != nil {
			t.Error(err)
		}
		p.Close()
		if got := p.call(t.Context(), nil); got.Fate != tool.NotSent {
			t.Errorf("once closed: %+v", got)
		}
	})
}

func TestJunkPingsAndProgressDuringACall(t *testing.T) {
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		go func() {
			call := p.expect("tools/call")
			for _, junk := range []string{`junk`, `[]`, `null`, `{}`, `{"id":999,"result":{}}`, `{"id":{},"result":{}}`, `{"id":1e999999999}`, `{"method":"notifications/progress","params":7}`} {
				p.say("%s", junk)
			}
			p.say(`{"id":"p1","method":"ping"}`)
			if pong := p.expect(""); string(pong.ID) != `"p1"` || string(pong.Result) != "{}" {
				t.Errorf("pong: %+v", pong)
			}
			for i := range 1000 {
				p.say(`{"id":%d,"method":"ping"}`, i) // and the pongs are not read
				p.say(`{"method":"notifications/progress","params":{"progressToken":"call_1","progress":%d,"total":1000}}`, i)
			}
			p.say(`{"id":%s,"result":{"content":[{"type":"text","text":"ok"}]}}`, call.ID)
		}()
		var seen []tool.Progress
		got := p.call(t.Context(), func(progress tool.Progress) { seen = append(seen, progress) })
		if got.Text != "ok" || len(seen) != 32 || seen[1].Done != 1 || *seen[1].Total != 1000 {
			t.Errorf("got %+v after %d reports of progress", got, len(seen))
		}
		if lines := strings.Count(p.log.String(), "\n"); lines != 1 {
			t.Errorf("logged %d lines", lines)
		}
	})
}

func TestListSkipsBadToolsAndFollowsPages(t *testing.T) {
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		go func() {
			p.answer("tools/list", `{"nextCursor":"2","tools":[7, {"name":""}, {"name":"a b"}, {"name":"*"},
				{"name":"bad","inputSchema":{"type":"thing"}}, {"name":"list","inputSchema":{"type":"array"}},
				{"name":"z","description":"d","inputSchema":{"required": ["a"]},"annotations":{"readOnlyHint":true,"openWorldHint":true}}]}`)
			if page := p.answer("tools/list", `{"tools":[{"name":"z"},{"name":"a.b","annotations":{"idempotentHint":true}}]}`); string(page.Params) != `{"cursor":"2"}` {
				t.Errorf("asked for %s", page.Params)
			}
		}()
		got, err := p.Tools(t.Context())
		want := []tool.Spec{
			{Name: "w/a.b", Schema: []byte(`{"type":"object"}`), Hints: tool.Hints{Idempotent: true}},
			{Name: "w/z", Description: "d", Schema: []byte(`{"type":"object","required":["a"]}`), Hints: tool.Hints{ReadOnly: true, Outside: true}},
		}
		if err != nil || !reflect.DeepEqual(got, want) || strings.Count(p.log.String(), "skipped a tool") != 7 {
			t.Errorf("got %+v, %v, and logged\n%s", got, err, &p.log)
		}
	})
}

func TestEndlessListsEnd(t *testing.T) {
	for _, test := range []struct {
		tools string
		want  int
	}{
		{`{"name":"t%d"}`, protocol.MaxWorkerTools},
		{`{"name":"t %d"}`, 0},
		{`{"name":"t%d","inputSchema":{"title":"` + strings.Repeat("x", 200<<10) + `"}}`, session.MaxListBytes / (200 << 10)},
	} {
		withPeer(t, session.Revision, func(t *testing.T, p *peer) {
			go func() {
				for i := 0; ; i++ {
					var m message
					select {
					case request := <-p.from:
						_ = json.Unmarshal(request, &m)
					case <-p.closed:
						return
					}
					tools := fmt.Sprintf(test.tools, i)
					if i > 2*test.want+20 && test.want > 0 {
						tools = ""
					}
					p.say(`{"id":%s,"result":{"nextCursor":"%d","tools":[%s]}}`, m.ID, i, tools)
				}
			}()
			if got, err := p.Tools(t.Context()); err != nil || len(got) != test.want {
				t.Errorf("got %d tools, %v; want %d", len(got), err, test.want)
			}
		})
	}
}
