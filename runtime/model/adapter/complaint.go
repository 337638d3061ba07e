package adapter

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Gateways wrap an upstream error in their own, so a body is read to some depth.
const (
	maxComplaintDepth = 10
	maxComplaintItems = 8
)

// complaint is what a provider's error says, wherever in its body it says it.
type complaint struct {
	quote      string        // its sentences, outermost first, or else the whole body
	text       string        // the quote and the codes in lower case, to match
	retryDelay time.Duration // from Google's RetryInfo

	sentences, codes []string
}

// complaintNode has the members in which errors give their cause. Others are left
// unread: they may repeat the request, whose words must not decide the error's type.
type complaintNode struct {
	Message, Msg, Error, Errors, Detail, Details json.RawMessage
	Response, Metadata, Raw, Violations          json.RawMessage
	Code, Type, Status, Reason, QuotaID          json.RawMessage
	Loc                                          [maxComplaintItems]json.RawMessage
	ErrorCode                                    json.RawMessage `json:"error_code"`
	RetryDelay                                   string
}

func readComplaint(body []byte) complaint {
	var c complaint
	c.read(body, 0)
	c.quote = cmp.Or(strings.Join(c.sentences, "; "), string(body))
	c.quote = c.quote[:min(len(c.quote), maxErrorBody)]
	c.text = strings.ToLower(c.quote + "\n" + strings.Join(c.codes, "\n"))
	return c
}

func (c *complaint) read(value []byte, depth int) {
	if len(value) == 0 || depth > maxComplaintDepth {
		return
	}
	var text string
	var items [maxComplaintItems]json.RawMessage
	switch {
	case json.Unmarshal(value, &text) == nil:
		c.readText(strings.TrimSpace(text), depth)
	case json.Unmarshal(value, &items) == nil:
		for _, item := range items {
			c.read(item, depth+1)
		}
	default:
		c.readObject(value, depth)
	}
}

// readText takes a sentence, or an upstream's whole error as a string.
func (c *complaint) readText(text string, depth int) {
	switch {
	case text == "" || slices.Contains(c.sentences, text):
	case strings.ContainsAny(text[:1], "{[") && json.Valid([]byte(text)):
		c.read([]byte(text), depth+1)
	default:
		c.sentences = append(c.sentences, text)
	}
}

func (c *complaint) readObject(value []byte, depth int) {
	var n complaintNode
	_ = json.Unmarshal(value, &n) // a member of another type is passed over
	if field := plain(n.Loc[:]...); len(field) > 0 {
		c.sentences = append(c.sentences, "at "+strings.Join(field, "."))
	}
	c.codes = append(c.codes, plain(n.Code, n.ErrorCode, n.Type, n.Status, n.Reason, n.QuotaID)...)
	if delay, err := time.ParseDuration(n.RetryDelay); err == nil {
		c.retryDelay = min(max(delay, 0), maxRetryAfter)
	}
	for _, member := range []json.RawMessage{
		n.Message, n.Msg, n.Error, n.Errors, n.Detail, n.Details, n.Response, n.Metadata, n.Raw, n.Violations,
	} {
		c.read(member, depth+1)
	}
}

// plain is the text of those values that are present.
func plain(values ...json.RawMessage) []string {
	var texts []string
	for _, value := range values {
		if len(value) > 0 && len(value) <= maxNameBytes {
			texts = append(texts, strings.Trim(string(value), `"`))
		}
	}
	return texts
}

func (c complaint) says(wordings *regexp.Regexp) bool { return wordings.MatchString(c.text) }

func anyOf(wordings ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(wordings, "|")) }

// Few servers have a code for these causes, so they are known by their words.
var (
	tooLong = anyOf(
		`context[_ ](length|window|size|limit)[_ ](has been |is |was )?exceed`, `exceed_context_size`,
		`(exceed\w*|longer than|greater than|larger than) [^.\n]{0,40}context (length|window|size|limit)`,
		`max(imum)? (context|prompt|model|allowed input) length`, `context length (is|of) only`,
		`context overflow`, `configured context size`,
		`(prompt|input|conversation) (is )?too long`, `prompt exceeds max length`, `request_too_large`,
		`exceeded model token limit`, `token limit exceeded`, `too many (input )?tokens`, `input tokens exceed`,
		`(input|prompt) token count[^.\n]{0,40}exceeds`, `exceeds the maximum number of tokens`,
		`reduce the length of the messages`, `range of input length`, `less than the context length`,
		"`inputs` tokens \\+ `max_new_tokens`",
	)
	throttled = anyOf(
		`rate[_ -]?limit`, `too many requests`, `tokens per (min|hour|day)`, `throttl`, `resource_exhausted`,
		`too many tokens, please wait`, `(?m:^429$)`,
	)
	// outOfCredit leaves out "exceeded your current quota", which Gemini also says of a limit by the minute.
	outOfCredit = anyOf(
		`credit_balance_exhausted`, `billing_(hard_limit_reached|not_active|error)`, `exceeded_current_quota`,
		`credit balance is too low`, `insufficient (balance|credits)`, `used all available credits`,
		`(reached|exceeded) [^.\n]{0,40}(spending (limit|cap)|api usage limits)`, `credits are depleted`,
		`spend_limit_(reached|exceeded)`, `organization_usage_limit_exceeded`,
		`requestsperday`, `tokenspermodelperday`, `limit: 0\b`,
	)
	// noQuota is for good at OpenAI. Others use the code for a passing limit, and then name a wait.
	noQuota = anyOf(`insufficient_quota`)
	// filtered is how Azure and OpenAI refuse a prompt.
	filtered = anyOf(`(?m:^(content_filter|content_policy_violation|invalid_prompt|(bio|cyber)_policy)$)`)
	// badRequest is the codes with which a 400 or 422 comes inside a stream.
	badRequest = anyOf(`(?m:^(400|422|invalid_request(_error)?|invalid_argument|badrequesterror)$)`)
	// badGeneration is how Groq gives such a code to what the model wrote, which another try may mend.
	badGeneration = anyOf(`tool_use_failed`, `output_parse_failed`, `json_validate_failed`)
	// badKey comes with a 400 from Gemini and xAI.
	badKey = anyOf(`api_key_invalid`, `incorrect api key`)
)
