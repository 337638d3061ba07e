package adapter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestErrorsNameTheKeyAndNeverShowIt(t *testing.T) {
	const key = modeltest.DefaultKey
	echoed := "bad key '" + key + "', ending " + key[len(key)-4:] + ", or sk-***6R"
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		wrongKey := newRig(t, api, modeltest.Echo, modeltest.WithKey("another"))
		wrongKey.req.Endpoint.Key = key
		rigs := []*rig{wrongKey}
		for _, reply := range []modeltest.Reply{{Status: 403}, {Status: 400}, {Status: 500}, {Fault: modeltest.ErrorInStream}} {
			reply.Error = echoed
			rigs = append(rigs, newRig(t, api, modeltest.Script(reply)))
		}
		for i, r := range rigs {
			message := r.failure().Message
			if strings.Contains(message, "sk-") || strings.Contains(message, "6R") || strings.Contains(message, r.req.Endpoint.KeyName) != (i < 2) {
				t.Errorf("got %q", message)
			}
		}
	})
}

func TestABadEndpointFailsBeforeAnyRequest(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Echo)
		keyName := r.req.Endpoint.KeyName
		for _, tc := range []struct{ baseURL, key, says string }{
			{"", "", keyName},
			{"", " \n", keyName},
			{r.BaseURL(api), "two\nlines", keyName},
			{"127.0.0.1:1", "k", "base URL"},
		} {
			r.req.Endpoint.BaseURL, r.req.Endpoint.Key = tc.baseURL, tc.key
			if got := r.failure(); got.Retryable || !strings.Contains(got.Message, tc.says) {
				t.Errorf("%+v gave %#v", tc, got)
			}
		}
		if len(r.Requests()) > 0 {
			t.Error("a request was sent")
		}
	})
}

func TestNothingComesFromTheEnvironment(t *testing.T) {
	for _, name := range []string{"API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "PROFILE", "BASE_URL", "CUSTOM_HEADERS"} {
		t.Setenv("ANTHROPIC_"+name, "X-Leaked: leaked")
		t.Setenv("OPENAI_"+name, "X-Leaked: leaked")
		t.Setenv("GEMINI_"+name, "X-Leaked: leaked")
	}
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, key := range []string{"", "own\n"} {
			r := newRig(t, api, modeltest.Echo)
			r.req.Endpoint.Key = key
			r.answer()
			got := r.Await(1)
			credentials := len(got.Header["Authorization"]) + len(got.Header["X-Api-Key"]) + len(got.Header["X-Goog-Api-Key"])
			if got.Key != strings.TrimSpace(key) || credentials != min(len(key), 1) || strings.Contains(fmt.Sprint(got.Header), "leaked") {
				t.Errorf("with the key %q sent %v", key, got.Header)
			}
		}
	})
}
