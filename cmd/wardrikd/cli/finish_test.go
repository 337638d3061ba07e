package cli

import (
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestCommandsSayWhenAnAnswerIsNotWhole(t *testing.T) {
	sh := newShell(t)
	fake := modeltest.New(t, func(request modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Raw: `data: {"choices": [{"delta": {"content": "It is $1"}, "finish_reason": "` +
			request.Prompt() + `"}]}` + "\n\ndata: [DONE]\n\n"}
	})
	_, err := sh.root.PutSettings(sh.ctx, protocol.Settings{Endpoints: map[string]protocol.Endpoint{
		"fake": {API: "openai", BaseURL: fake.BaseURL(modeltest.OpenAI)},
	}}, "")
	check(t, err)
	sh.ok("agent", "define", "clerk", "--model", "fake:m")
	for reason, note := range map[string]string{"length": "cut off", "content_filter": "refused"} {
		asked := sh.ok("agent", "ask", "clerk", reason)
		equal(t, "the answer", asked.out, "It is $1\n")
		asked.says(note)
		sh.typing(reason+"\n").ok("chat", "clerk").says(note)
	}
}
