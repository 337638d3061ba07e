package adapter

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// These read a complaint in lower case.
var (
	aboutSampling = regexp.MustCompile(`temperature|top_?p\b`)
	aboutEffort   = regexp.MustCompile(
		`effort|thinking[_ ]?(level|budget)|not support (adaptive )?thinking|thinking is not`)
	aboutOutput = regexp.MustCompile(
		`response_?format|output_?format|(output_config|text)\.format|json[_ ]?(schema|mode)|response_?(mime|schema)|` +
			`structured output|grammar`)
	aboutSchemas = regexp.MustCompile(`schema|grammar|\btools[.\[]\d|function_?declarations|\.parameters`)
	// aboutCalls is of what a model wrote, for which its tool is not to blame.
	aboutCalls     = regexp.MustCompile(`tool call validation|failed to call|\b(messages|contents|input)[.\[]\d`)
	aboutToolCount = anyOf(
		`\btools\W{0,4}(array too long|maximum number of items|list should have at most)`, `too long - 'tools'`,
		`too many (tools|functions)`, `maximum (number of |of \d+ )?(tools|functions)`, `at most \d+ (tools|function)`,
	)
	toolCount   = regexp.MustCompile(`\b[1-9]\d{1,3}\b`)
	toolAtPlace = regexp.MustCompile(`(?:^.*function_?declarations|\btools)[.\[](\d+)`)
	toolByName  = regexp.MustCompile("(?:function|tool):? ['\"`]?([\\w-]+)")
)

// fromTemplate is how llama.cpp and Ollama refuse a request under the status of a fault of their own.
var fromTemplate = regexp.MustCompile(`(?i)roles must alternate|call ids should be|schema conversion|parse grammar`)

// nearerEffort is what to ask for in place of an effort that a model lacks. Empty leaves the choice to the provider.
// A word that is not here is the user's mistake, and its refusal stands.
var nearerEffort = map[string]string{
	"none": "", "minimal": "low", "low": "", "medium": "", "high": "", "xhigh": "high", "max": "high",
}

// diagnose is the repairs that may answer a complaint, the likeliest first. The history comes last and always, since
// servers have too many ways to complain of it.
func (r *repairer) diagnose(complaint string, req model.Request, offered []model.Tool) (candidates [][]lesson) {
	complaint = strings.ToLower(complaint)
	add := func(candidate ...lesson) { candidates = append(candidates, candidate) }

	if aboutToolCount.MatchString(complaint) {
		if limit := toolLimitIn(complaint, len(offered)); limit < len(offered) {
			add(countLesson(limit))
			return candidates
		}
	}
	var allPlain []lesson
	for _, tool := range offered {
		allPlain = append(allPlain, lesson{plainTool, toolDigest(tool)})
	}
	blamed, found := blamedTool(complaint, offered)
	if found {
		if slices.ContainsFunc(r.proven, func(l lesson) bool { return l.remedy == plainTool }) {
			add(allPlain...) // it is the second, and there may be many more
		}
		add(lesson{plainTool, toolDigest(blamed)})
		add(lesson{leaveToolOut, toolDigest(blamed)})
		return candidates
	}
	for _, phrase := range r.watched {
		if strings.Contains(complaint, phrase) {
			add(lesson{heedPhrase, phrase})
		}
	}
	if aboutSampling.MatchString(complaint) && (req.Options.Temperature != nil || req.Options.TopP != nil) {
		add(samplingLesson(req.Options))
	}
	if _, known := nearerEffort[req.Options.ReasoningEffort]; known && aboutEffort.MatchString(complaint) {
		var avoided []lesson
		for effort := req.Options.ReasoningEffort; effort != ""; effort = nearerEffort[effort] {
			avoided = append(avoided, effortLesson(effort, req))
			add(slices.Clone(avoided)...)
		}
	}
	if req.Output != nil && (aboutOutput.MatchString(complaint) || isAboutSchemas(complaint)) {
		add(outputLesson(req))
	}
	if isAboutSchemas(complaint) {
		add(allPlain...)
	}
	for _, message := range slices.Backward(req.Messages) {
		if message.Role == model.Assistant {
			add(lesson{plainHistory, message.ID})
			break
		}
	}
	return candidates
}

// toolLimitIn is the largest number in a complaint that is less than was offered, or else OpenAI's limit.
func toolLimitIn(complaint string, offered int) int {
	limit := 0
	for _, digits := range toolCount.FindAllString(complaint, -1) {
		if n, _ := strconv.Atoi(digits); n < offered {
			limit = max(limit, n)
		}
	}
	return cmp.Or(limit, maxOpenAITools)
}

func isAboutSchemas(complaint string) bool {
	return aboutSchemas.MatchString(complaint) && !aboutCalls.MatchString(complaint)
}

// blamedTool is the tool whose definition a complaint is about, by its name or its place in the request.
func blamedTool(complaint string, offered []model.Tool) (model.Tool, bool) {
	complaint = strings.ToLower(complaint)
	if !isAboutSchemas(complaint) {
		return model.Tool{}, false
	}
	if match := toolAtPlace.FindStringSubmatch(complaint); match != nil {
		if place, err := strconv.Atoi(match[1]); err == nil && place < len(offered) {
			return offered[place], true
		}
	}
	for _, match := range toolByName.FindAllStringSubmatch(complaint, -1) {
		i := slices.IndexFunc(offered, func(t model.Tool) bool { return strings.EqualFold(t.Name, match[1]) })
		if i >= 0 {
			return offered[i], true
		}
	}
	return model.Tool{}, false
}
