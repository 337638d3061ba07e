package turn_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/tool"
)

var update = flag.Bool("update", false, "rewrite the scripts' expected output")

// TestScripts runs each file of testdata, whose README.md explains them.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("find scripts: %d, %v", len(paths), err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
				return
			}
			gotLines, wantLines := strings.Split(got+"(end)", "\n"), strings.Split(string(want)+"(end)", "\n")
			for i := range min(len(gotLines), len(wantLines)) {
				if gotLines[i] != wantLines[i] {
					t.Fatalf("%s:%d:\n got: %s\nwant: %s\nIf that is right, run with -update.", path, i+1, gotLines[i], wantLines[i])
				}
			}
		})
	}
}

// play returns the script with the output that its commands give now.
func play(t *testing.T, text string) string {
	var played strings.Builder
	s := newScript(t)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		played.WriteString(line)
		switch marker, command, _ := strings.Cut(strings.TrimSpace(line), " "); marker {
		case "==":
			s = newScript(t)
		case ">", "+":
			s.lines = nil
			s.run(command)
			for _, output := range s.lines {
				if named := s.names.shorten(output); marker == ">" {
					played.WriteString("  " + named + "\n")
				} else if strings.HasPrefix(output, "refused") {
					t.Fatalf("%s: %s", command, output)
				}
			}
		case "#", "":
		default:
			t.Fatalf("a line starts with >, +, == or #: %s", line)
		}
	}
	return played.String()
}

type script struct {
	*driver
	names   names
	lines   []string
	started []turn.Effect
	// sends is the newest sending of each call.
	sends map[string]int
}

func newScript(t *testing.T) *script {
	s := &script{driver: newAgent(t, 1).converse(""), names: names{}, sends: map[string]int{}}
	s.onEffect = func(effect turn.Effect) {
		s.started = append(s.started, effect)
		if effect.Call != nil {
			s.sends[effect.Call.ID] = effect.Call.Sends
		}
	}
	return s
}

// arguments are a command's words, and its key=value options. Either may be quoted.
type arguments struct {
	t       *testing.T
	words   []string
	options map[string]string
}

func parseArguments(t *testing.T, text string) arguments {
	args := arguments{t: t, options: map[string]string{}}
	for _, match := range regexp.MustCompile(`(?:(\w+)=)?(?:"([^"]*)"|(\S+))`).FindAllStringSubmatch(text, -1) {
		if key, value := match[1], match[2]+match[3]; key != "" {
			args.options[key] = value
		} else {
			args.words = append(args.words, value)
		}
	}
	return args
}

func (a arguments) has(key string) bool { return a.options[key] != "" }

func (a arguments) number(key string) int64 {
	n, err := strconv.ParseInt(cmp.Or(a.options[key], "0"), 10, 64)
	if err != nil {
		a.t.Fatal(err)
	}
	return n
}

// text joins the words from that one on, and pads them to size tokens.
func (a arguments) text(from int) string {
	text := strings.Join(a.words[from:], " ")
	return text + strings.Repeat(".", max(int(a.number("size"))*turn.BytesPerToken-len(text), 0))
}

func (s *script) run(command string) {
	verb, rest, _ := strings.Cut(command, " ")
	args := parseArguments(s.t, rest)
	switch verb {
	case "define":
		s.definition = protocol.Definition{}
		s.must(json.Unmarshal([]byte(rest), &s.definition))
		s.must(plan.CheckDefinition(s.definition).Err())
	case "impose":
		s.imposed = make([]protocol.Policy, 1)
		s.must(json.Unmarshal([]byte(rest), &s.imposed[0]))
	case "break":
		s.broken = protocol.Errorf(protocol.InvalidRequest, "%s", rest)
	case "down":
		s.down = args.words
	case "stream":
		s.streamed = []model.Part{{Kind: model.Text, Text: rest}}
	case "repeat":
		count, repeated, _ := strings.Cut(rest, " ")
		n, err := strconv.Atoi(count)
		s.must(err)
		for range n {
			s.run(repeated)
		}
	case "hold", "release":
		s.holding = verb == "hold"
		s.feed()
	case "unprepared", "prepared":
		s.unprepared = verb == "unprepared"
		s.feed()
	case "wait":
		wait, err := time.ParseDuration(rest)
		s.must(err)
		s.store.Time = s.store.Time.Add(wait)
		s.feed()
	case "crash":
		s.reload()
		s.feed(turn.Resume{})
	case "stop":
		s.holding = true
		s.feed(turn.Cancel{Resolution: "stopped", KeepParked: true})
	case "show":
		s.show(rest)
	default:
		s.feed(s.input(verb, args))
	}
}

func (s *script) input(verb string, args arguments) turn.Input {
	switch verb {
	case "ask":
		return turn.Ask{ID: fmt.Sprint("m", s.head.Admitted+1), Texts: []string{args.text(0)}, Sender: "maria", Outside: args.has("outside")}
	case "cancel":
		return turn.Cancel{Resolution: "cancelled", DropQueue: args.options["queue"] == "drop"}
	case "clear":
		return turn.Clear{}
	case "kill":
		return turn.Kill{ID: s.names.id(args.words[0])}
	case "abort":
		return turn.Fail{Error: protocol.Errorf("too_large", "%s", args.text(0))}
	case "decide":
		decide := turn.Decide{By: "sam"}
		for _, word := range args.words {
			name, verdict, _ := strings.Cut(word, ":")
			decide.Decisions = append(decide.Decisions, protocol.Decision{
				ID: s.names.id(name), Decision: protocol.Verdict(verdict), Note: args.options["note"], Reason: args.options["reason"],
			})
		}
		return decide
	case "answer", "call", "error":
		return s.modelEnded(verb, args)
	case "result", string(tool.MayHaveRun), string(tool.NotSent), string(tool.Changed):
		return s.callEnded(verb, args)
	}
	s.t.Fatalf("there is no command %q", verb)
	return nil
}

func (s *script) modelEnded(verb string, args arguments) turn.ModelEnded {
	ended := turn.ModelEnded{ID: s.names.id(args.options["id"])}
	if ended.ID == "" {
		ended.ID = s.head.Effects()[0].ModelCall.ID
	}
	response := &ended.Response
	response.Usage = model.Usage{Input: args.number("in"), Output: args.number("out"), CacheRead: args.number("cached")}
	response.Finish, ended.Terse = model.Finish(args.options["finish"]), args.has("terse")
	if args.has("left_out") {
		response.LeftOut = []model.LeftOut{{Name: "workers__" + args.options["left_out"], Reason: "too many tools"}}
	}
	if args.has("cost") {
		ended.Cost = &protocol.Cost{MicroUSD: args.number("cost"), Source: "catalog"}
	}
	switch verb {
	case "answer":
		if args.has("reasoning") {
			response.Parts = []model.Part{{Kind: model.Reasoning, Text: args.options["reasoning"], Opaque: json.RawMessage(`"signed"`)}}
		}
		response.Parts = append(response.Parts, model.Part{Kind: model.Text, Text: args.text(0)})
	case "call":
		for range max(args.number("times"), 1) {
			for _, word := range args.words {
				name := word[:strings.IndexByte(word+"{", '{')]
				part := model.NewCall("workers__"+name, word[len(name):])
				part.ProviderID = "call_0"
				response.Parts = append(response.Parts, part)
			}
		}
	case "error":
		ended.Error = &model.Error{
			Type: args.words[0], Message: args.text(1), Retryable: args.has("retry"), RetryAfter: time.Duration(args.number("after")) * time.Second,
		}
	}
	return ended
}

func (s *script) callEnded(verb string, args arguments) turn.CallEnded {
	id := s.names.id(args.words[0])
	outcome := tool.Outcome{
		Fate: tool.Fate(verb), Text: args.text(1), IsError: args.has("error"), Outside: args.has("outside"),
		Structured: args.has("structured"), Truncated: args.has("truncated"),
	}
	if verb == "result" {
		outcome.Fate = tool.Answered
	}
	if args.has("cost") {
		outcome.CostMicroUSD = new(args.number("cost"))
	}
	return turn.CallEnded{ID: id, Send: cmp.Or(int(args.number("send")), s.sends[id]), Outcome: outcome}
}

// feed takes a step if there are inputs, and then those that are due.
func (s *script) feed(inputs ...turn.Input) {
	if len(inputs) > 0 {
		out, refusal := s.step(inputs...)
		if refusal != nil {
			s.printf("refused %s: %v", protocol.TypeOf(refusal), refusal)
			return
		}
		s.printStep(out)
	}
	for s.isDue() {
		s.printStep(s.ring())
	}
	s.printStatus()
}
