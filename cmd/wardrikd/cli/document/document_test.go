package document

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/wardrikd/wardrik/protocol"
)

func read(name, text string) (protocol.Definition, *Document, error) {
	return Read[protocol.Definition](name, strings.NewReader(text))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `{"model":"test:echo","instructions":"Sé breve 😀\nAlways.\n","tools":["workers/*"],"timeout":1.5}`
	for name, text := range map[string]string{
		"a.yaml":      "---\n# A comment.\nmodel: test:echo\ninstructions: |\n  Sé breve 😀\n  Always.\ntools:\n- workers/*\ntimeout: 1.5\npolicy:\n---\n",
		"merged.yaml": "<<: {model: other, timeout: 1.5}\nmodel: test:echo\ninstructions: \"Sé breve 😀\\nAlways.\\n\"\ntools: [workers/*]",
		"a.json":      "{\n\t\"model\": \"test:echo\",\n\t\"instructions\": \"Sé breve \\ud83d\\ude00\\nAlways.\\n\",\n\t\"tools\": [\"workers\\/*\"], \"timeout\": 15e-1\n}\n",
	} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, windows, "\ufeff" + windows, little, big} {
			definition, _, err := read(name, saved)
			if got, _ := json.Marshal(definition); err != nil || string(got) != want {
				t.Errorf("%s saved as %q: got %s, %v", name, saved, got, err)
			}
		}
	}
}

func TestErrorsGiveTheLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := '1'; i <= '9'; i++ {
		bomb += "a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 10) + "]\n"
	}
	for _, tc := range [][3]string{
		{"f.yaml", "model: a\nengine: b\n", "f.yaml:2: engine: is not a known key"},
		{"f.yaml", "model: a\r\ntriggers:\r\n- name: a\r\n  prompt: [x]\r\n", "f.yaml:4: triggers[0].prompt: must be"},
		{"f.yaml", "model: a\ntools: []\nmodel: b\n", "f.yaml:3: model: is given twice"},
		{"f.yaml", "model: a\nretries:\n\tattempts: 1\ntools: []\n", "f.yaml:3: is not YAML"},
		{
			"f.yaml", "model: a\nretries:\n    attempts: 1\n    max_wait: 1\n  on_exhausted: ask\ntools: []\n",
			"f.yaml:5: is not YAML",
		},
		{"f.yaml", "model: a\ndescription: \"open\ntools: []\n\n", "f.yaml:2: is not YAML"},
		{"f.yaml", "model: a\ntools:\n- *all\n- b\n", "f.yaml:3: is not YAML"},
		{"f.yaml", "instructions: Rule: be brief\nmodel: a\n", "f.yaml:1: is not YAML"},
		{"f.yaml", "model:\u00a0a\ntools: []\n", "no-break space"},
		{"f.yaml", "model: a\ntimeout: 010\n", "f.yaml:2: 010 could be octal"},
		{"f.yaml", "model: a\ntimeout: .inf\n", "f.yaml:2: .inf is not a finite"},
		{"f.yaml", "model: a\ninstructions: !important be brief\n", "f.yaml:2: the tag"},
		{"f.yaml", "model: a\n---\nmodel: b\n", "f.yaml:3: a second document"},
		{"f.yaml", "model: a\ninstructions: caf\xe9\n", "f.yaml:2: is not UTF-8"},
		{"f.yaml", "# Nothing.\n", "f.yaml: is empty"},
		{"f.yaml", "- model: a\n", "f.yaml: must be an object"},
		{"f.yaml", "tools: &loop [*loop]\n", "f.yaml:1: is nested"},
		{"f.yaml", "&loop {<<: *loop}\n", "f.yaml:1: is nested"},
		{"f.yaml", bomb, "too large"},
		{"f.json", "{\n\"model\": \"a\"\n\"tools\": []\n}", "f.json:3: is not JSON"},
		{"f.json", "{\n\"model\": \"a\",\n\"timeout\":\n\"5\"\n}", "f.json:3: timeout: must be"},
		{"f.json", "", "f.json: is empty"},
	} {
		_, _, err := read(tc[0], tc[1])
		if protocol.TypeOf(err) != protocol.InvalidRequest || !strings.Contains(err.Error(), tc[2]) {
			t.Errorf("%.80q: got %v, want %s", tc[1], err, tc[2])
		}
	}
}

func TestTheServersProblemsGetTheirLines(t *testing.T) {
	_, file, err := read("f.yaml", "tools: []\ntriggers:\n- name: a\n  prompt: b\n  every: c\n")
	if err != nil {
		t.Fatal(err)
	}
	got := file.Locate(protocol.Problems{
		"model: is required; try this: test:echo", "triggers[0].every: is wrong",
		"triggers[0].webhook.secret: is missing",
	}.Err())
	const want = "f.yaml: model: is required; try this: test:echo\nf.yaml:3: triggers[0].webhook.secret: is missing\nf.yaml:5: triggers[0].every: is wrong"
	if got.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", got, want)
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	tricky := rapid.SampledFrom([]string{
		"\n", " ", "\t", "\r", "#", ": ", "- ", "010", "1e3", "null", "true", "<<", "*", "!", "'", `"`, "\x1b",
		"\u202e", "\u0085", "é", "a",
	})
	text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(tricky), func(parts []string) string {
		return strings.Join(parts, "")
	}))
	rapid.Check(t, func(t *rapid.T) {
		want := protocol.Settings{Servers: map[string]protocol.Server{text.Draw(t, "key"): {
			URL: text.Draw(t, "value"), Command: []string{text.Draw(t, "item")},
		}}}
		written, err := YAML(want)
		if err != nil {
			t.Fatal(err)
		}
		if got, _, err := Read[protocol.Settings]("f.yaml", strings.NewReader(written)); err != nil ||
			!reflect.DeepEqual(got, want) {
			t.Fatalf("%q reads as %+v, %v", written, got, err)
		}
	})
}
