package trigger

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func TestCheckNamesEveryProblem(t *testing.T) {
	const daily = `{"name": "a", "prompt": "p", "every": "@daily"}`
	for list, paths := range map[string]string{
		daily + `, {"name": "b", "prompt": "p", "at": "2030-01-02T09:00", "timezone": "Asia/Tokyo", "run_as": "acme/@maria"},
			{"name": "c", "prompt": "p", "ask_in": "issue-{issue.number}", "webhook": {"secret": "${S}", "events": ["issues.*"]}}`: ``,
		daily + "," + daily: `[1].name`,
		strings.Repeat(daily+",", protocol.MaxTriggers) + daily: `-`,
		`{}`: `[0].name [0].prompt [0]`,
		`{"name": "a/b", "prompt": "p", "every": "x", "at": "soon", "timezone": "Local", "jitter": -1, "overlap": "x", "missed": "x", "ask_in": "{a}", "run_as": "\n"}`: `
			[0].name [0] [0].timezone [0].jitter [0].every [0].at [0].overlap [0].missed [0].ask_in [0].run_as`,
		`{"name": "a", "prompt": "p", "ask_in": "{a", "webhook": {"secret": "hunter2", "verify": "x", "events": [""]}}`: `
			[0].ask_in [0].webhook.secret [0].webhook.verify [0].webhook.events[0]`,
	} {
		var triggers []protocol.Trigger
		if err := json.Unmarshal([]byte("["+list+"]"), &triggers); err != nil {
			t.Fatal(err)
		}
		var problems protocol.Problems
		CheckAll(triggers, "triggers", &problems)
		if !slices.EqualFunc(problems, strings.Fields(paths), func(problem, path string) bool {
			return strings.HasPrefix(problem, "triggers"+strings.Trim(path, "-")+": ") && !strings.Contains(problem, "hunter2")
		}) {
			t.Errorf("%.200s: got\n%s", list, strings.Join(problems, "\n"))
		}
	}
}

func TestDefaults(t *testing.T) {
	hook := &protocol.Webhook{Secret: "${S}"}
	for want, given := range map[string]protocol.Trigger{
		`{"prompt":"","every":"1h","overlap":"settle","missed":"run_once"}`:             {Every: "1h"},
		`{"prompt":"","every":"1h","overlap":"skip","missed":"skip"}`:                   {Every: "1h", Overlap: "skip", Missed: "skip"},
		`{"prompt":"","at":"x","overlap":"queue","missed":"run_once"}`:                  {At: "x"},
		`{"prompt":"","webhook":{"secret":"${S}","verify":"shared"},"overlap":"queue"}`: {Webhook: hook},
	} {
		if got, _ := json.Marshal(WithDefaults(given)); string(got) != want || hook.Verify != "" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
