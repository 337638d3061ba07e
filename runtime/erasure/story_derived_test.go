package erasure_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// digester is a model that digests each subject in words of its own, which are nowhere else.
type digester struct{ subjects sync.Map }

func (d *digester) respond(req modeltest.Request) modeltest.Reply {
	if !strings.Contains(req.Instructions, "Write a digest") {
		return modeltest.Reply{Text: "Noted."}
	}
	text := "They spoke."
	for subject, words := range d.subjects.Range {
		if strings.Contains(req.Prompt(), subject.(string)) {
			text += " " + words.(string)
		}
	}
	return modeltest.Reply{Text: text}
}

// digested says something, and waits until memory has its digest.
func (s *story) digested(by string, target protocol.Target, ts traces, path string) {
	words := ts.marker(path)
	s.digester.subjects.Store(path, words)
	s.say(s.as(by), target.Agent, target.Conversation, path)
	s.Await(path, func() bool {
		return len(must.Get(s.Ops().SearchMemory(s.Ctx, target.Agent, words, 0))(s.T).Hits) == 1
	})
}

func (s *story) tellOfMemory() {
	s.Provide(s.digester.respond)
	remembering := func(name, memory string) protocol.AgentID {
		return s.define(s.host+"/"+name, fmt.Sprintf(`{"model": %q, "idle_timeout": 0.05, "memory": %s}`, s.Model, memory))
	}
	coach, desk := remembering("coach", `true`), remembering("desk", `{"scope": "agent"}`)
	other, main := s.host+"/@ben", protocol.Target{Agent: desk}
	s.digested(s.maria, protocol.Target{Agent: coach, Conversation: "hers"}, s.hers, "her personal digest")
	s.digested(other, protocol.Target{Agent: coach, Conversation: "his"}, s.kept, "his personal digest")
	s.digested(s.maria, protocol.Target{Agent: desk, Conversation: "hers"}, s.hers, "a common digest of her conversation")
	s.digested(s.maria, main, s.hers, "a digest of her first turn in a shared conversation")
	s.digested(other, main, s.kept, "a digest of his turn in a shared conversation")
	s.digested(s.maria, main, s.hers, "a digest of her later turn in a shared conversation")

	tutor := s.define(s.host+"/tutor", fmt.Sprintf(
		`{"tools": ["files"], "memory": {"digest": false, "context": ["me.md"], "embeddings": %q}}`, s.embedder()))
	s.say(s.as(s.maria), tutor, "lesson",
		fmt.Sprintf(`/call write_file {"path": "me.md", "content": %q}`, s.hers.marker("her memory, and prompts with it")))
	s.say(s.as(s.maria), tutor, "next lesson", "hello")
	must.Get(s.Ops().Stop(s.Ctx, protocol.Target{Agent: tutor, Conversation: "next lesson"}))(s.T)
	s.Await("her memory is embedded", func() bool {
		for _, row := range rowsUnder(s.Fixture, s.life(tutor).Index()) {
			if bytes.Contains(row.Value, s.hers[herVector]) {
				return true
			}
		}
		return false
	})
}

const herVector = "the vector of her memory"

// embedder names a model whose one vector is stored as a trace: with 127 the largest, each number becomes its byte.
func (s *story) embedder() string {
	numbers := []int{127}
	for _, b := range []byte(s.hers.marker(herVector)) {
		numbers = append(numbers, int(b))
	}
	vector := must.Get(json.Marshal(numbers))(s.T)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"data": [{"index": 0, "embedding": %s}]}`, vector)
	}))
	s.T.Cleanup(server.Close)
	s.Configure(func(document *protocol.Settings) {
		document.Endpoints[s.host] = protocol.Endpoint{API: "openai", BaseURL: server.URL + "/v1"}
	})
	return s.host + ":small"
}

// tellOfCopies removes each source, so that only the copy has the trace.
func (s *story) tellOfCopies() {
	maria, mark := s.as(s.maria), s.hers.marker
	fork := func(from protocol.Target, agent, conversation string) {
		to := protocol.ForkTarget{Agent: protocol.AgentID(agent), Conversation: conversation}
		must.Get(s.Ops().Fork(s.Ctx, from, protocol.Fork{To: to}))(s.T)
	}
	source := protocol.Target{Agent: s.define(s.host+"/source", `{"tools": ["files"], "memory": {"digest": false}}`)}
	copied := func(conversation, path string) protocol.Target {
		s.say(maria, source.Agent, conversation, mark(path),
			protocol.Attach("letter.txt", "text/plain", []byte(mark("an attachment in "+path))))
		return protocol.Target{Agent: source.Agent, Conversation: conversation}
	}
	copied("imported", "an imported conversation")
	var saved bytes.Buffer
	s.OK(s.Ops().Export(s.Ctx, source.Agent, &saved))
	must.Get(s.Ops().Import(s.Ctx, protocol.AgentID(s.host+"/imported"), "", &saved))(s.T)

	fork(copied("first", "a fork of a fork"), "", "second")
	fork(protocol.Target{Agent: source.Agent, Conversation: "second"}, s.host+"/archivist", "third")
	s.say(s.Ops(), protocol.AgentID(s.host+"/archivist"), "third", mark("another's turn in a fork of hers"))
	s.say(maria, source.Agent, "notes",
		fmt.Sprintf(`/call write_file {"path": "me.md", "content": %q}`, mark("her memory in a forked agent")))
	fork(copied("", "a forked agent's main conversation"), s.host+"/forked", "")
	s.OK(s.Ops().Forget(s.Ctx, source.Agent))

	diary := s.define(s.maria+"/diary", `{}`)
	s.OK(maria.WriteFile(s.Ctx, diary, "day.md", mark("a file of a fork of her agent")))
	s.say(s.Ops(), diary, "", mark("a fork of her agent"))
	fork(protocol.Target{Agent: diary}, s.host+"/diary", "")
	s.OK(s.Ops().Forget(s.Ctx, diary))
	s.Await("the sources are swept", func() bool { return len(rowsUnder(s.Fixture, rows.Forgotten)) == 0 })
}
