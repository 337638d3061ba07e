package api_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// picture starts as a PNG does, and is different for each word.
func picture(word string, size int) []byte {
	return append([]byte("\x89PNG\r\n\x1a\n\x00"), bytes.Repeat([]byte(word), size/len(word))...)
}

var invoice = []byte("%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n%%EOF")

func sendParts(s *runtimetest.Fixture, parts ...protocol.Part) error {
	s.Sent++
	s.Last = protocol.ReplyRequest{Ask: protocol.Ask{ID: fmt.Sprint("m", s.Sent), Parts: parts}}
	return runtimetest.ErrorOf(s.Ops().Ask(s.Ctx, s.Target, s.Last.Ask))
}

// storedBytes is the size of the values under the fixture's agent.
func storedBytes(s *runtimetest.Fixture) (size int) {
	n := s.Running()[0]
	s.OK(n.Barrier(s.Ctx))
	r := rows.NewReader(n.Store())
	agent, _ := r.Agent(s.Target.Agent)
	r.Scan(fsm.Prefix(agent.Prefix()), func(_ string, row fsm.Row) bool {
		size += len(row.Value)
		return true
	})
	return size
}

// describing answers with what it was sent.
func describing(req modeltest.Request) modeltest.Reply {
	var seen []string
	for _, a := range req.Attachments() {
		seen = append(seen, fmt.Sprint(a.MIMEType, ":", len(a.Data)))
	}
	return modeltest.Reply{Text: "saw [" + strings.Join(seen, " ") + "] " + req.Prompt()}
}

func TestAttachments(t *testing.T) {
	suite := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	look := protocol.Part{Type: protocol.TextPart, Content: "look"}

	suite.CaseInEveryFormat("they reach the model, and are stored once", func(s *runtimetest.Fixture) {
		s.Provide(describing)
		s.DefineAgent(`{}`)
		screen := picture("screen", 600_000)
		must.Get(s.Ops().PutFile(s.Ctx, s.Target.Agent, "in/invoice.pdf", invoice, ""))(s.T)
		s.OK(sendParts(s, protocol.Attach("screen.png", "image/png", screen), look,
			protocol.Part{Type: protocol.FilePart, Path: "in/invoice.pdf"},
			protocol.Attach("notes.csv", "text/csv", []byte("order,A1"))))
		want := fmt.Sprintf("saw [image/png:%d application/pdf:%d]", len(screen), len(invoice))
		s.Equal("left out", len(s.Completes(want, "look", "order,A1").LeftOut), 0)

		s.MoveTo(s.Elsewhere(), true)
		s.OK(sendParts(s, protocol.Attach("again.png", "image/png", screen)))
		s.Completes(fmt.Sprintf("application/pdf:%d image/png:%d]", len(invoice), len(screen)))
		if size := storedBytes(s); size > len(screen)*11/10 {
			s.T.Errorf("%d bytes are stored for a picture of %d", size, len(screen))
		}
		shown := protocol.Part{Type: protocol.BlobPart, Name: "screen.png", MIMEType: "image/png", Size: len(screen)}
		s.Equal("the event's part", s.Logged(protocol.EventMessageCreated)[0].Message.Parts[0], shown)
		timeline := must.Get(s.Ops().Timeline(s.Ctx, s.Target, protocol.PageBack{}))(s.T)
		s.Equal("the timeline's part", timeline.Items[0].Parts[0], shown)
		s.Equal("the file's bytes", must.Get(s.Ops().Attachment(s.Ctx, s.Target, "m1", 2))(s.T).Data, invoice)

		must.Get(s.Ops().Clear(s.Ctx, s.Target))(s.T)
		s.Refused(runtimetest.ErrorOf(s.Ops().Attachment(s.Ctx, s.Target, "m1", 0)), protocol.NotFound)
		if size := storedBytes(s); size > len(screen)/10 {
			s.T.Errorf("%d bytes are left after a clear", size)
		}
	})

	suite.CaseInEveryFormat("a tool's picture reaches the model", func(s *runtimetest.Fixture) {
		read := modeltest.Call{Name: "read_file", Arguments: `{"path":"a.png"}`}
		s.Provide(func(req modeltest.Request) modeltest.Reply {
			if len(req.Messages) == 1 {
				return modeltest.Reply{Calls: []modeltest.Call{read, read}}
			}
			return describing(req)
		})
		s.DefineAgent(`{"tools":["files/*"]}`)
		chart := picture("chart", 100)
		must.Get(s.Ops().PutFile(s.Ctx, s.Target.Agent, "a.png", chart, ""))(s.T)
		s.Send("read it")
		s.Completes(fmt.Sprintf("saw [image/png:%d image/png:%[1]d]", len(chart)))
		call := s.Logged(protocol.EventToolCallCompleted)[0].Tool.Call
		s.Holds(string(call.Result), "bytes attached")
		s.Equal("the size in the event", call.Attachments[0].Size, len(chart))
		s.Equal("the bytes", must.Get(s.Ops().Attachment(s.Ctx, s.Target, call.ID, 0))(s.T).Data, chart)
	})

	for status, words := range map[int]string{
		400: "Could not process image", 404: "No endpoints found that support image input", 413: "too large",
		500: "image input is not supported - hint: you may need to provide the mmproj",
	} {
		suite.Case(fmt.Sprint("the conversation outlives a refusal with ", status), func(s *runtimetest.Fixture) {
			broken, sound := picture("broken", 60), picture("sound", 100)
			s.Provide(func(req modeltest.Request) modeltest.Reply {
				if bytes.Contains(req.Body, []byte(base64.StdEncoding.EncodeToString(broken))) {
					return modeltest.Reply{Status: status, Error: words}
				}
				return describing(req)
			})
			s.DefineAgent(`{}`)
			s.OK(sendParts(s, look, protocol.Attach("broken.png", "image/png", broken)))
			reply := s.Completes("saw []", `"broken.png"`, "is not shown to you")
			refused := protocol.LeftOut{Name: "broken.png", Reason: "the provider refused it"}
			s.Equal("left out", reply.LeftOut, []protocol.LeftOut{refused})
			s.OK(sendParts(s, protocol.Attach("sound.png", "image/png", sound)))
			s.Completes(fmt.Sprintf("saw [image/png:%d]", len(sound)))
		})
	}

	suite.Case("what no model takes, or no window holds, is left out", func(s *runtimetest.Fixture) {
		s.Provide(func(req modeltest.Request) modeltest.Reply {
			notes := strings.Count(req.Prompt(), "is not shown")
			return modeltest.Reply{Text: fmt.Sprint(notes, " ", len(req.Prompt()) < 500_000)}
		})
		s.DefineAgent(`{}`)
		s.OK(sendParts(s, protocol.Attach("a.zip", "application/zip", []byte("PK\x03\x04")),
			protocol.Attach("long.txt", "text/plain", bytes.Repeat([]byte("word "), 400_000))))
		s.Equal("left out", len(s.Completes("1 true").LeftOut), 2)
	})

	suite.Case("a summary takes an attachment's place, and its bytes can still be read", func(s *runtimetest.Fixture) {
		var summarized atomic.Value
		s.Provide(func(req modeltest.Request) modeltest.Reply {
			if strings.Contains(req.Instructions, "older part") {
				summarized.CompareAndSwap(nil, req)
				return modeltest.Reply{Text: "They showed a screen."}
			}
			return modeltest.Reply{Text: fmt.Sprint("pictures: ", len(req.Attachments()))}
		})
		s.DefineAgent(`{"compaction": {"window": 4000}}`)
		screen := picture("screen", 100)
		s.OK(sendParts(s, look, protocol.Attach("screen.png", "image/png", screen)))
		s.Completes("pictures: 1")
		for summarized.Load() == nil && s.Sent < 20 {
			s.Send(strings.Repeat("many words ", 250))
			s.Completes()
		}
		s.Send("and now?")
		s.Completes("pictures: 0")
		asked := summarized.Load().(modeltest.Request)
		s.Holds(asked.Prompt(), "screen.png", "image/png")
		s.Equal("pictures in the request for a summary", len(asked.Attachments()), 0)
		s.Equal("the bytes", must.Get(s.Ops().Attachment(s.Ctx, s.Target, "m1", 1))(s.T).Data, screen)
		s.OK(sendParts(s, protocol.Attach("again.png", "image/png", screen)))
		s.Completes("pictures: 1")
	})

	suite.Case("bad parts store nothing", func(s *runtimetest.Fixture) {
		s.Provide(describing)
		s.DefineAgent(`{}`)
		before, good := storedBytes(s), protocol.Attach("", "image/png", picture("good", 1000))
		for words, part := range map[string]protocol.Part{
			"must be base64":       {Type: protocol.BlobPart, MIMEType: "image/png", Content: "data:;base64,AA"},
			"bytes are text/plain": protocol.Attach("", "image/png", []byte("<html>")),
			"not UTF-8":            protocol.Attach("", "text/plain", []byte("\xff")),
			"must be a media type": protocol.Attach("", "", invoice),
			"has no bytes":         protocol.Attach("", "text/plain", nil),
			"control character":    protocol.Attach("a\r\nb", "application/pdf", invoice),
			"limit is 20 MB":       protocol.Attach("", "image/png", picture("x", protocol.MaxAttachmentBytes-100)),
			"there is no file":     {Type: protocol.FilePart, Path: "none"},
		} {
			s.Refused(sendParts(s, good, part), protocol.InvalidRequest, "parts[1]", words)
		}
		messenger := s.Runtime(s.Running()[0]).As(access.Grant{
			Roles: []protocol.Role{protocol.Messenger}, Resources: []string{"*"},
		})
		asked := protocol.Ask{Parts: []protocol.Part{{Type: protocol.FilePart, Path: "none"}}}
		s.Refused(runtimetest.ErrorOf(messenger.Ask(s.Ctx, s.Target, asked)), protocol.Forbidden)
		s.Equal("bytes stored", storedBytes(s), before)

		s.OK(sendParts(s, good))
		s.Completes()
		before = storedBytes(s)
		s.Last.Parts = []protocol.Part{protocol.Attach("", "image/png", picture("other", 1000))}
		s.Refused(runtimetest.ErrorOf(s.Ops().Ask(s.Ctx, s.Target, s.Last.Ask)), protocol.Conflict)
		s.Equal("bytes stored after a conflict", storedBytes(s), before)
	})

	suite.Case("uploads cause no election, and one that is given up leaves nothing", func(s *runtimetest.Fixture) {
		s.Provide(describing)
		s.DefineAgent(`{}`)
		before, leader := storedBytes(s), s.Leader()
		ctx, giveUp := context.WithCancel(s.Ctx)
		var uploads sync.WaitGroup
		uploads.Go(func() { _, _ = s.Ops().PutFile(ctx, s.Target.Agent, "cut", picture("cut", 30<<20), "") })
		s.Await("a chunk is stored", func() bool { return storedBytes(s) > before })
		giveUp()
		uploads.Wait()
		s.OK(s.Ops().DeleteFile(s.Ctx, s.Target.Agent, "cut")) // it may have been quick enough
		s.Equal("bytes stored", storedBytes(s) <= before+16, true)

		for i := range 12 {
			uploads.Go(func() {
				data, ops := picture(fmt.Sprint(i), 2<<20), s.Root(s.Running()[i%3])
				if _, err := ops.PutFile(s.Ctx, s.Target.Agent, fmt.Sprint(i), data, ""); err != nil {
					s.T.Error(err)
				}
			})
		}
		uploads.Wait()
		s.Equal("the leader", s.Leader().Name, leader.Name)
		listed := must.Get(json.Marshal(must.Get(s.Ops().Files(s.Ctx, s.Target.Agent, protocol.Page{}))(s.T)))(s.T)
		s.Equal("pictures", strings.Count(string(listed), "image/png"), 12)
	})
}
