package trigger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"mime"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wardrikd/wardrik/protocol/plainjson"
)

// event is what a verified request holds.
type event struct {
	body      []byte
	data      any            // the body's JSON or form, or nil
	form      map[string]any // the fields, if the body is surely a form
	id, kind  string
	action    string // narrows the kind, as opened does issues
	handshake bool   // the sender is only trying the URL
	challenge string
}

func readJSON(body []byte) event {
	e := event{body: body}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&e.data) != nil {
		e.data = nil
	}
	return e
}

var formStart = regexp.MustCompile(`^\w[\w.%\[\]-]*=`)

// readBody reads JSON, a form, or JSON sent as the form field payload. It goes
// by the body, which is signed, where Content-Type is not.
func readBody(r Request) event {
	if !formStart.Match(r.Body) {
		return readJSON(r.Body)
	}
	form, err := url.ParseQuery(string(bytes.TrimSpace(r.Body)))
	if err != nil {
		return event{body: r.Body}
	}
	if payload := []byte(form.Get("payload")); len(form) == 1 && json.Valid(payload) {
		return readJSON(payload)
	}
	return readForm(r, form)
}

func readForm(r Request, form url.Values) event {
	members := map[string]any{}
	for name, values := range form {
		items := make([]any, len(values))
		for i, value := range values {
			items[i] = value
		}
		members[name] = items
		if len(items) == 1 {
			members[name] = items[0]
		}
	}
	e := event{body: r.Body, data: members}
	// The model gets a form decoded, and text that only looks like one as it came.
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if media == "application/x-www-form-urlencoded" && !bytes.ContainsAny(bytes.TrimSpace(r.Body), " \n") {
		e.form = members
	}
	return e
}

// shown is the body as the model gets it.
func (e event) shown() []byte {
	if e.form == nil {
		return e.body
	}
	text, _ := plainjson.Marshal(e.form) // strings always encode
	return text
}

// readShared knows GitHub by its header, since it can be given a URL with ?token=.
func readShared(r Request) event {
	if r.Header.Get("X-GitHub-Event") != "" {
		return readGitHub(r)
	}
	e := readBody(r)
	e.kind = e.field("type")
	return e
}

func readStandard(r Request) event {
	e := readBody(r)
	e.id, e.kind = r.Header.Get(standardwebhooks.HeaderWebhookID), e.field("type")
	return e
}

func readGitHub(r Request) event {
	e := readBody(r)
	e.id, e.kind, e.action = r.Header.Get("X-GitHub-Delivery"), r.Header.Get("X-GitHub-Event"), e.field("action")
	e.handshake = e.kind == "ping"
	return e
}

func readStripe(r Request) event {
	e := readJSON(r.Body)
	e.id, e.kind = e.field("id"), e.field("type")
	return e
}

func readSlack(r Request) event {
	e := readBody(r)
	e.id = e.field("event_id")
	e.kind, e.action = cmp.Or(e.field("event.type"), e.field("type")), e.field("event.subtype")
	delete(e.form, "token") // the app's older secret, which the signature replaces
	switch {
	case e.kind == "url_verification":
		e.handshake, e.challenge = true, e.field("challenge")
	case e.field("ssl_check") != "":
		e.handshake = true
	case e.field("command") != "":
		e.id, e.kind = e.field("trigger_id"), e.field("command")
	}
	return e
}

// field returns the string, number or boolean at a dotted path, or "".
func (e event) field(path string) string {
	at := e.data
	members, _ := at.(map[string]any)
	if text, ok := members[path].(string); ok {
		return text // a form's names may hold dots
	}
	for key := range strings.SplitSeq(path, ".") {
		items, _ := at.([]any)
		members, _ := at.(map[string]any)
		at = members[key]
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			at = items[i]
		}
	}
	switch v := at.(type) {
	case string:
		return v
	case json.Number:
		return v.String()
	case bool:
		return strconv.FormatBool(v)
	}
	return ""
}
