package slack

import (
	"bufio"
	"errors"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestSplitLosesNothingAndKeepsCodeWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"word ", "é日本", "\n", "\n\n", strings.Repeat("語", 500), "\n```go\n"}
	bare := strings.NewReplacer("```go", "", "```", "", "\n", "", " ", "")
	for range 100 {
		text, inCode := "", false
		for range random.IntN(120) {
			word := words[random.IntN(len(words))]
			if strings.Contains(word, "`") {
				if inCode {
					word = "\n```\n"
				}
				inCode = !inCode
			}
			text += word
		}
		pieces := new(workspace).Split(text)
		if bare.Replace(strings.Join(pieces, "\n")) != bare.Replace(text) {
			t.Fatalf("the pieces of %q are %q", text, pieces)
		}
		done := pieces[:len(pieces)-1]
		for _, piece := range done {
			if marks, _ := openFence(piece); marks != "" || !utf8.ValidString(piece) || len(piece) > pieceBytes+30 {
				t.Fatalf("a bad piece: %q", piece)
			}
		}
		if longer := new(workspace).Split(text + " and more"); !slices.Equal(longer[:len(done)], done) {
			t.Fatalf("more text changed an earlier piece of %q", text)
		}
	}
}

func TestDefuseTouchesOnlyMentions(t *testing.T) {
	for text, want := range map[string]string{
		"<!channel> <!HERE|x> <@U1> <#C1> @everyone": "<^!channel> <^!HERE|x> <^@U1> <^#C1> @^everyone",
		"<!subteam^S1>":                       "<^!subteam^S1>",
		"<!DOCTYPE html> a < b, jon@acme.com": "<!DOCTYPE html> a < b, jon@acme.com",
	} {
		if got := strings.ReplaceAll(defuse(text), wordJoiner, "^"); got != want {
			t.Errorf("%q becomes %q", text, got)
		}
	}
}

func startEmulator(t *testing.T) (url string) {
	folder := os.Getenv("WARDRIK_INTEROP")
	if folder == "" {
		t.Skip("needs outside programs: set WARDRIK_INTEROP to the absolute path of .ci/interop, after npm ci there")
	}
	node := exec.CommandContext(t.Context(), "node", filepath.Join(folder, "slack-emulator.js"))
	node.Stderr = t.Output()
	output := must.Get(node.StdoutPipe())(t)
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() })
	return strings.TrimSpace(must.Get(bufio.NewReader(output).ReadString('\n'))(t))
}

// inHeader repeats a token in the header. Slack takes it in the form too, as the library sends it, but the emulator
// does not.
type inHeader string

func (token inHeader) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheWebAPIOfAnEmulator(t *testing.T) {
	const general, admin = "C000000001", "U000000001"
	ctx, address := t.Context(), startEmulator(t)+"/api/"
	client := &http.Client{Transport: inHeader("test_token_admin")}
	w := Opener(client)(protocol.Channel{Token: "test_token_admin", APIURL: address}).(*workspace)
	check := func(what string, got, want any) {
		t.Helper()
		if got != want {
			t.Errorf("%s is %v, want %v", what, got, want)
		}
	}
	self := must.Get(w.Identify(ctx))(t)
	check("the workspace", self.Workspace, "T000000001")
	check("the text", must.Get(w.Readable(ctx, "<@"+admin+"> in <#"+general+">"))(t), "@admin in #general")
	check("an email that is not said to be confirmed", must.Get(w.Person(ctx, admin))(t).Email, "")

	began, room := time.Now(), channel.Place{Room: general}
	root := must.Get(w.Post(ctx, room, channel.Post{Key: "root", Text: "hi"}))(t)
	thread := channel.Place{Room: general, Thread: root}
	card := channel.Post{
		Key: "card", Text: "Refund?", Code: `{"order":"A1"}`, AsksNote: true,
		Controls: []channel.Control{{Kind: channel.Approve, Label: "Approve", Value: "x"}},
	}
	id := must.Get(w.Post(ctx, thread, card))(t)
	check("the room's post", must.Get(w.Find(ctx, self, room, "root", began))(t), thread.Thread)
	check("the thread's post", must.Get(w.Find(ctx, self, thread, "card", began))(t), id)
	check("an edit", w.Edit(ctx, thread, id, channel.Post{Markdown: "**done** <!channel>"}), nil)
	messages, _, err := w.page(ctx, thread, "", "")
	check("reading", err, nil)
	check("the edited text", messages[len(messages)-1].Text, "**done** &lt;"+wordJoiner+"!channel&gt;")
	check("a whisper", w.Whisper(ctx, thread, admin, channel.Post{Text: "only you"}), nil)
	check("a deletion", w.Delete(ctx, thread, id), nil)
	check("the deleted post", must.Get(w.Find(ctx, self, thread, "card", began))(t), "")

	_, err = w.Post(ctx, channel.Place{Room: "CNONE"}, card)
	check("an unknown room is refused", errors.Is(err, channel.ErrRefused), true)
	_, err = w.StartStream(ctx, self, thread, admin, card)
	check("it has no streams", errors.Is(err, channel.ErrNoStream), true)
}
