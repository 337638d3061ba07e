package turn_test

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model/gateway"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

var (
	mintedID = regexp.MustCompile(`\b(?:(msg|call|int)_[0-9a-f]{24}|[0-9a-f]{32})\b`)
	padding  = regexp.MustCompile(`\.{8,}`)
)

// names maps short names, such as call2, to the IDs that they stand for, in the order that those were first shown.
type names map[string]string

func (n names) id(name string) string { return cmp.Or(n[name], name) }

func (n names) shorten(line string) string {
	line = padding.ReplaceAllStringFunc(line, func(dots string) string { return fmt.Sprintf("(+%d bytes)", len(dots)) })
	return mintedID.ReplaceAllStringFunc(line, func(id string) string {
		kind := cmp.Or(mintedID.FindStringSubmatch(id)[1], "run")
		for i := 1; ; i++ {
			if name := fmt.Sprint(kind, i); n[name] == "" || n[name] == id {
				n[name] = id
				return name
			}
		}
	})
}

func (s *script) printf(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func (s *script) printStep(out turn.Output) {
	for _, event := range out.Events {
		_, subject, _ := strings.Cut(event.Subject, "/")
		words := append([]string{strings.TrimPrefix(string(event.Type), "wardrik."), subject}, s.details(event.Data)...)
		s.printf("%s", strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		for _, i := range event.Data.Interrupts {
			s.printf("  %s", s.plain(i))
		}
	}
	for _, budget := range out.Granted {
		s.printf("granted %s", budget)
	}
	for _, effect := range s.started {
		switch {
		case effect.Call != nil:
			s.printf("-> tool %s, send %d", effect.Call.ID, effect.Call.Sends)
		case effect.ModelCall.Cut != 0:
			s.printf("-> model, to summarize %d entries", len(s.prompt(effect.ModelCall)))
		case effect.Model != "fake:m":
			s.printf("-> model %s, with %d entries", effect.Model, len(s.prompt(effect.ModelCall)))
		default:
			s.printf("-> model, with %d entries", len(s.prompt(effect.ModelCall)))
		}
	}
	s.started = nil
}

// details is an event's data, less what its subject already says. The plain script shows events whole.
func (s *script) details(data protocol.EventData) (words []string) {
	if data.Message != nil {
		data.Messages = append(data.Messages, *data.Message)
	}
	for _, message := range data.Messages {
		for _, part := range message.Parts {
			if part.Type == protocol.ToolCallPart {
				words = append(words, part.ID)
			} else {
				words = append(words, fmt.Sprintf("%q", part.Content))
			}
		}
	}
	if data.Tool != nil {
		call := data.Tool.Call
		if words = append(words, data.Tool.Name+string(call.Arguments), string(call.Result)); call.Truncated {
			words = append(words, "truncated")
		}
	}
	if data.Usage != nil && *data.Usage == (protocol.Usage{}) {
		data.Usage = nil
	}
	if data.DurationMS != nil && *data.DurationMS == 0 {
		data.DurationMS = nil
	}
	if data.FinishReason == protocol.FinishStop || data.FinishReason == protocol.FinishToolCalls {
		data.FinishReason = "" // the parts show which
	}
	data.Run, data.Message, data.Messages, data.Tool, data.Interrupt, data.Interrupts = nil, nil, nil, nil, nil, nil
	data.Sender, data.Request, data.Provider = nil, nil, nil
	return append(words, s.plain(data))
}

var quotedWord = regexp.MustCompile(`"([\w/]+)"([:,}\]])`)

// plain is an object's JSON, without its outer braces or the quotes around single words.
func (s *script) plain(object any) string {
	text := quotedWord.ReplaceAllString(string(s.encode(object)), "$1$2")
	return text[1 : len(text)-1]
}

func (s *script) printStatus() {
	status := string(s.head.AwakeStatus())
	if n := s.head.Pending(); n > 0 {
		status += fmt.Sprintf(", %d pending", n)
	}
	if n := len(s.head.RunningCalls(s.store.Time)); n > 0 {
		status += fmt.Sprintf(", %d in flight", n)
	}
	if due := s.head.Due(s.store.Time, s.holding); !due.IsZero() {
		status += fmt.Sprintf(", due in %s", due.Sub(s.store.Time))
	}
	s.printf("[%s]", status)
}

func (s *script) show(what string) {
	s.store.Read(func(r *rows.Reader) {
		switch what {
		case "prompt":
			for _, message := range gateway.Prompt(string(r.Get(s.id.Summary()).Value), s.Context()) {
				for _, part := range message.Parts {
					s.printf("%s %s", message.Role, s.plain(part))
				}
			}
		case "events":
			for _, event := range s.log(r) {
				s.printf("%s %s %s trace %s %s", event.Sequence, event.Type, event.Subject, event.TraceID(), event.Data)
			}
		case "runs":
			for _, record := range s.records() {
				s.printf("%s", s.plain(record.Run))
			}
			s.printf("totals %s", s.plain(s.head.Totals))
		case "timeline":
			for _, record := range s.records()[s.head.FirstShown:] {
				entries := r.Entries(s.id, record.From, record.To)
				s.printf("%s", s.plain(entries[0].UserItem()))
				item := record.Item(entries)
				s.printf("run %s %s", item.ID, item.Status)
				for _, step := range item.Steps {
					s.printf("  %s", s.plain(step))
				}
			}
		case "activity":
			for _, doing := range s.head.Activity().Doing {
				s.printf("%s", s.plain(doing))
			}
		case "spend":
			s.printf("%s", s.plain(r.SpentToday(s.Agent, s.store.Time)))
		default:
			s.t.Fatalf("there is no %q to show", what)
		}
	})
}
