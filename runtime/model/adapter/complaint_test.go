package adapter

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
)

func refusal(status int, body string, endpoint model.Endpoint) *model.Error {
	return explain(responseFailure(&http.Response{StatusCode: status}, []byte(body)), endpoint)
}

func TestWordingsOfTooLong(t *testing.T) {
	for server, words := range map[string]string{
		"Anthropic": "prompt is too long: 9 tokens > 8 maximum",
		"Bedrock":   "Input is too long for requested model.",
		"Copilot":   "prompt token count of 9 exceeds the limit of 8",
		"DashScope": "Range of input length should be [1, 8]",
		"Gemini":    "The input token count (9) exceeds the maximum number of tokens allowed (8).",
		"Groq":      "Please reduce the length of the messages or completion.",
		"Kimi":      "Your request exceeded model token limit: 8",
		"llama.cpp": "request (9 tokens) exceeds the available context size (8 tokens)",
		"LM Studio": "tokens to keep from the initial prompt is greater than the context length",
		"MiniMax":   "invalid params, context window exceeds limit",
		"Mistral":   "Prompt contains 9 tokens, too large for model with 8 maximum context length",
		"Ollama":    "prompt too long; exceeded max context length by 1 tokens",
		"OpenAI":    "Your input exceeds the context window of this model.",
		"SGLang":    `The input (9 tokens) is longer than the model\u0027s context length (8 tokens).`,
		"vLLM":      "The decoder prompt (length 9) is longer than the maximum model length of 8.",
		"xAI":       "This model's maximum prompt length is 8 but the request contains 9 tokens.",
		"Zhipu":     "Prompt exceeds max length",
	} {
		body := `{"error":{"message":"` + words + `"}}`
		inStream := explain(StreamError([]byte(body)), model.Endpoint{})
		for _, got := range []*model.Error{refusal(400, body, model.Endpoint{}), inStream} {
			if got.Type != model.ContextOverflow || got.Retryable {
				t.Errorf("%s: got %#v", server, got)
			}
		}
	}
}

func TestErrorBodies(t *testing.T) {
	const google = `[{"error":{"message":"You exceeded your current quota","status":"RESOURCE_EXHAUSTED","details":[`
	for _, c := range []struct {
		status           int
		body, kind, says string
		wait             time.Duration
	}{
		{413, `{"error":{"message":"Request too large","code":"rate_limit_exceeded"}}`, rateLimited, "too large", 0},
		{400, `{"Message":"Too many tokens, please wait before trying again."}`, rateLimited, "(Too many", 0},
		{429, google + `{"retryDelay":"7.5s"}]}}]`, rateLimited, "(You exceeded", 7500 * time.Millisecond},
		{429, google + `{"violations":[{"quotaId":"GenerateRequestsPerDayPerProject"}]},{"retryDelay":"7s"}]}}]`, quotaExhausted, "", 0},
		{429, `{"error":{"message":"pay","type":"insufficient_quota"}}`, quotaExhausted, "(pay)", 0},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, quotaExhausted, "balance", 0},
		{403, `{"code":"no","error":"Your team has used all available credits"}`, quotaExhausted, "(Your team", 0},
		{429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, quotaExhausted, "", 0},
		{400, `{"error":{"message":"You have reached your specified workspace API usage limits"}}`, quotaExhausted, "", 0},
		{429, `{"error":{"code":"project_spend_limit_exceeded"}}`, quotaExhausted, "", 0},
		{400, `{"error":{"message":"filtered","code":"content_filter"}}`, refused, "(filtered)", 0},
		{403, `{"error":{"message":"tokens must be less than the context length"}}`, model.ContextOverflow, "", 0},
		{402, ``, quotaExhausted, "credit", 0},
		{498, `{"error":{"code":"capacity_exceeded"}}`, providerError, "capacity_exceeded", 0},
		{400, `{"error":{"message":"not valid","details":[{"reason":"API_KEY_INVALID"}]}}`, unauthorized, "valid key", 0},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"one image\"}}"}}}`, invalidRequest, "error; one image)", 0},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`, model.ContextOverflow, "", 0},
		{422, `{"message":{"detail":[{"loc":["body",2],"msg":"not allowed","input":"prompt is too long"}]}}`, invalidRequest, "(at body.2; not allowed)", 0},
		{404, `{"errors":[{"code":7,"message":"no such model"}]}`, invalidRequest, "(no such model)", 0},
		{400, `{"error":{"message":"max_tokens: 9 > 8, the maximum allowed number of output tokens"}}`, invalidRequest, "", 0},
		{200, `{"error":{"message":"later","code":429}}`, rateLimited, "(later)", 0},
	} {
		got := refusal(c.status, c.body, model.Endpoint{})
		retried := c.kind == rateLimited || c.kind == providerError
		if got.Type != c.kind || got.Retryable != retried || got.RetryAfter != c.wait || !strings.Contains(got.Message, c.says) {
			t.Errorf("%d %s gave %#v", c.status, c.body, got)
		}
	}
}

func TestAFailedResponseEvent(t *testing.T) {
	event := `{"response":{"instructions":"rate limit","error":{"code":"context_length_exceeded","message":"no room"}}}`
	got := explain(StreamError([]byte(event)), model.Endpoint{})
	if got.Type != model.ContextOverflow || !strings.HasSuffix(got.Message, "(no room)") {
		t.Errorf("got %#v", got)
	}
}

func TestHeadersAreAsGoodAndAsSecretAsAKey(t *testing.T) {
	endpoint := model.Endpoint{Headers: map[string]string{"Authorization": "Bearer zq81-77xw\n", "X-Tier": "1"}}
	if _, err := newConn(nil, "https://127.0.0.1/", model.Request{Endpoint: endpoint}); err != nil {
		t.Errorf("with no key: %v", err)
	}
	got := refusal(400, `{"error":"token=zq81-77xw, ending 77xw, has 100 left"}`, endpoint).Message
	if !strings.HasSuffix(got, "([redacted] ending [redacted] has 100 left)") {
		t.Errorf("got %q", got)
	}
}
