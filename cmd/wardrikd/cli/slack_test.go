package cli

import (
	"bytes"
	"strings"
	"testing"
)

func TestSlackManifest(t *testing.T) {
	for _, c := range []struct {
		flags string
		exit  int
		want  string
	}{
		{"", 0, `"socket_mode_enabled": true`},
		{"--public-url https://a.test/ --channel work", 0, `"request_url": "https://a.test/v1/channels/work/actions"`},
		{"--public-url a.test", exitUsage, "must be an https address"},
	} {
		var out bytes.Buffer
		term := newConsole(strings.NewReader(""), &out, &out)
		exit := run(t.Context(), strings.Fields("slack manifest "+c.flags), term)
		if exit != c.exit || !strings.Contains(out.String(), c.want) {
			t.Errorf("%q: exit %d with %s", c.flags, exit, out.String())
		}
	}
}
