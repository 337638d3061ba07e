package telemetry

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// allNames has each kind of thing happen once, and lists the metrics that there then are, without their prefix.
func allNames(t *testing.T) map[string]bool {
	node := New(nil)
	node.Watch(func() Figures { return Figures{} })
	node.Answered("agent.ask", 202)
	node.Committed(turn.State{}, &turn.Output{Ended: []turn.Ended{{Record: turn.Record{Run: protocol.Run{Status: protocol.RunCompleted}}}}})
	call := node.BeginEffect(nil, turn.Effect{Model: "test:echo"})
	call.ModelEnded(turn.ModelEnded{}, false)
	call.ToolEnded(tool.Outcome{Fate: tool.Answered}, false)
	families, err := node.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, family := range families {
		if name, ours := strings.CutPrefix(family.GetName(), prefix); ours {
			names[name] = true
		}
	}
	return names
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMetricsAlertsAndTheManualAgree(t *testing.T) {
	names, alerts := allNames(t), read(t, "deploy/alerts.yml")
	manual := read(t, "docs/reference/metrics.md") + read(t, "docs/operating/monitoring.md")
	for name := range names {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks the metric %s", name)
		}
	}
	for _, used := range regexp.MustCompile(prefix+`(\w+)`).FindAllStringSubmatch(alerts+manual, -1) {
		if !names[strings.TrimSuffix(used[1], "_bucket")] {
			t.Errorf("there is no metric %s", used[0])
		}
	}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(alerts, -1) {
		if !strings.Contains(manual, "`"+alert[1]+"`") || !strings.Contains(read(t, "deploy/alerts_test.yml"), alert[1]) {
			t.Errorf("%s needs a row in the manual, and a test", alert[1])
		}
	}
}
