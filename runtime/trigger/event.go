package trigger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// event is what a verified request holds.
type event struct {
	body      []byte
	data      any // the body's JSON, or nil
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

// readPayload also reads JSON sent as the form field payload. It goes by the
// body, which is signed, where Content-Type is not.
func readPayload(body []byte) event {
	if bytes.HasPrefix(body, []byte("payload=")) {
		if form, err := url.ParseQuery(string(body)); err == nil {
			body = []byte(form.Get("payload"))
		}
	}
	return readJSON(body)
}

// readShared knows GitHub by its header, since it can be given a URL with ?token=.
func readShared(r Request) event {
	if r.Header.Get("X-GitHub-Event") != "" {
		return readGitHub(r)
	}
	e := readJSON(r.Body)
	e.kind = e.field("type")
	return e
}

func readStandard(r Request) event {
	e := readJSON(r.Body)
	e.id, e.kind = r.Header.Get(standardwebhooks.HeaderWebhookID), e.field("type")
	return e
}

func readGitHub(r Request) event {
	e := readPayload(r.Body)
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
	e := readPayload(r.Body)
	e.id, e.kind, e.action = e.field("event_id"), cmp.Or(e.field("event.type"), e.field("type")), e.field("event.subtype")
	if e.handshake = e.kind == "url_verification"; e.handshake {
		e.challenge = e.field("challenge")
	}
	return e
}

// field returns the string, number or boolean at a dotted path, or "".
func (e event) field(path string) string {
	at := e.data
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
