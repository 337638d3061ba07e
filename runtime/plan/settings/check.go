package settings

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// Check returns every problem of s, in a stable order. None shows a value that may be a secret.
func Check(s protocol.Settings) protocol.Problems {
	c := &checker{settings: s}
	if s.Defaults.Model != "" {
		c.model("defaults.model", s.Defaults.Model)
	}
	eachNamed(c, "endpoints", s.Endpoints, c.endpoint)
	each("prices", s.Prices, c.price)
	each("policies", s.Policies, c.namedPolicy)
	for i, imposed := range s.Imposed {
		c.imposed(fmt.Sprintf("imposed[%d]", i), imposed)
	}
	eachNamed(c, "servers", s.Servers, c.server)
	eachNamed(c, "notify", s.Notify, c.notifyTarget)
	eachNamed(c, "channels", s.Channels, c.channel)
	if s.OAuth != nil {
		c.oauth(*s.OAuth)
	}
	if s.ObjectStore != nil {
		c.objectStore(*s.ObjectStore)
	}
	if s.RetentionDays != nil && (*s.RetentionDays <= 0 || Retention(s) <= 0) {
		c.Addf("retention_days", "must be more than 0")
	}
	c.storage(s)
	return c.Problems
}

type checker struct {
	protocol.Problems
	settings protocol.Settings
}

// each visits a map's entries in the order of their keys.
func each[T any](path string, entries map[string]T, check func(path, key string, entry T)) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		check(join(path, key), key, entries[key])
	}
}

// eachNamed is each for maps whose keys go into tools' and models' names, or URLs.
func eachNamed[T any](c *checker, path string, entries map[string]T, check func(path, name string, entry T)) {
	each(path, entries, func(path, name string, entry T) {
		if !nameSyntax.MatchString(name) {
			c.Addf(path, `the name must be 1 to 64 letters, digits, "_", "." and "-", starting with a letter or digit`)
		}
		check(path, name, entry)
	})
}

func (c *checker) model(path, model string) {
	endpoint, name, ok := SplitModel(model)
	_, named := c.settings.Endpoints[endpoint]
	switch {
	case !ok || protocol.ValidateName("model", model) != nil || strings.TrimSpace(name) != name:
		c.Addf(path, "must be endpoint:model, such as anthropic:claude-haiku-4-5")
	case !named && !Builtin(c.settings, endpoint):
		c.Addf(path, "there is no endpoint %.64q; use anthropic, openai, google, test or one from endpoints", endpoint)
	}
}

func (c *checker) endpoint(path, name string, e protocol.Endpoint) {
	if Builtin(c.settings, name) {
		c.Addf(path, "the name is that of a built-in endpoint; choose another")
	}
	if !slices.Contains([]string{APIOpenAI, APIResponses, APIAnthropic, APIGemini}, e.API) {
		c.Addf(path+".api", "must be openai, openai-responses, anthropic or gemini")
	}
	c.plainURL(path+".base_url", e.BaseURL)
	c.secret(path+".key", e.Key)
	each(path+".headers", e.Headers, c.header)
	c.resources(path, e.Resources)
}

func (c *checker) price(path, model string, p protocol.Price) {
	c.model(path, model)
	rates := map[string]*float64{
		"input": p.Input, "output": p.Output, "cache_read": p.CacheRead, "cache_write": p.CacheWrite,
	}
	priced := false
	each(path, rates, func(path, _ string, rate *float64) {
		priced = priced || rate != nil
		if rate != nil && (*rate < 0 || math.IsNaN(*rate) || math.IsInf(*rate, 0)) {
			c.Addf(path, "must be 0 or more US dollars for a million tokens")
		}
	})
	// Only a built-in endpoint has a list to take the other rate from.
	endpoint, _, _ := SplitModel(model)
	if priced && !Builtin(c.settings, endpoint) && (p.Input == nil || p.Output == nil) {
		c.Addf(path, "needs both input and output, or budgets would count too little")
	}
	if p.Window < 0 {
		c.Addf(path+".window", "must not be negative")
	}
}

func (c *checker) namedPolicy(path, name string, p protocol.Policy) {
	if err := protocol.ValidateName(path, name); err != nil {
		c.Problems = append(c.Problems, err.Error())
	}
	if p.Name != "" {
		c.Addf(path, "must be a policy, not the name of another")
	}
	policy.Check(p, path, &c.Problems)
}

func (c *checker) imposed(path string, imposed protocol.Imposed) {
	p := imposed.Policy
	_, known := c.settings.Policies[p.Name]
	switch {
	case p.Name != "" && !known:
		c.Addf(path+".policy", "there is no policy %.64q in policies", p.Name)
	case p.Name == "" && len(p.Allow)+len(p.Ask)+len(p.Deny) == 0 && p.Default == "" &&
		p.AllowAfter == nil && p.Budget == nil && p.ApprovalTimeout == nil:
		c.Addf(path+".policy", "is required: a policy, or the name of one in policies")
	}
	policy.Check(p, path+".policy", &c.Problems)
	if known {
		p = c.settings.Policies[p.Name]
	}
	if imposed.Shared && (p.Budget == nil || p.Budget.Per == policy.PerTurn) {
		c.Addf(path+".shared", "needs a policy with a budget per day, week, month or total")
	}
	c.resources(path, imposed.Resources)
}

func usesBrowser(p protocol.OAuthProvider) bool { return p.Flow != "device" }

func (c *checker) server(path, name string, s protocol.Server) {
	switch {
	case tool.Reserved(name):
		c.Addf(path, "the name is that of a built-in source of tools; choose another")
	case strings.Contains(name, "__") || strings.Contains(name, "."):
		c.Addf(path, `the name must not contain "__" or ".", since the model sees its tools as server__tool`)
	}
	switch {
	case (s.URL == "") == (len(s.Command) == 0):
		c.Addf(path, "needs either url or command")
	case s.URL != "":
		c.secretURL(path+".url", s.URL)
		if len(s.Env) > 0 {
			c.Addf(path+".env", "is only for a command; a url takes headers")
		}
	default:
		c.command(path, s)
	}
	each(path+".headers", s.Headers, c.header)
	each(path+".env", s.Env, c.variable)
	if s.OAuth != "" {
		c.serverOAuth(path, s)
	}
	c.resources(path, s.Resources)
}

func (c *checker) command(path string, s protocol.Server) {
	if strings.TrimSpace(s.Command[0]) == "" {
		c.Addf(path+".command[0]", "must name a program")
	}
	if strings.Contains(strings.Join(s.Command, ""), "\x00") {
		c.Addf(path+".command", "must not contain a zero byte")
	}
	if len(s.Headers) > 0 {
		c.Addf(path+".headers", "is only for a url; a command takes env")
	}
	if s.OAuth != "" {
		c.Addf(path+".oauth", "is only for a url")
	}
}

func (c *checker) serverOAuth(path string, s protocol.Server) {
	var providers map[string]protocol.OAuthProvider
	if c.settings.OAuth != nil {
		providers = c.settings.OAuth.Providers
	}
	if _, ok := providers[s.OAuth]; !ok {
		c.Addf(path+".oauth", "there is no provider %.64q in oauth.providers", s.OAuth)
	}
	each(path+".headers", s.Headers, func(path, name, _ string) {
		if strings.EqualFold(name, "Authorization") {
			c.Addf(path, "is set by oauth; leave one of them out")
		}
	})
}

func (c *checker) notifyTarget(path, _ string, t protocol.NotifyTarget) {
	c.secretURL(path+".url", t.URL)
	c.secret(path+".secret", t.Secret)
	c.resources(path, t.Resources)
}

func (c *checker) oauth(o protocol.OAuth) {
	if o.Page != "" {
		c.plainURL("oauth.page", o.Page)
		if strings.ContainsAny(o.Page, "?#") {
			c.Addf("oauth.page", "must have no query or fragment")
		}
	} else if slices.ContainsFunc(slices.Collect(maps.Values(o.Providers)), usesBrowser) {
		c.Addf("oauth.page", "is required for the browser flow: "+
			"the public URL of the sign-in pages, such as https://agents.example.com/oauth")
	}
	eachNamed(c, "oauth.providers", o.Providers, c.provider)
}

func (c *checker) provider(path, _ string, p protocol.OAuthProvider) {
	if p.ClientID == "" && p.ClientSecret != "" {
		c.Addf(path+".client_id", "is required with a client_secret")
	}
	if resource, err := url.Parse(p.Resource); p.Resource != "" && p.Resource != "none" &&
		(err != nil || !resource.IsAbs() || resource.Fragment != "") {
		c.Addf(path+".resource", "must be none, or an absolute URI with no fragment")
	}
	c.secret(path+".client_secret", p.ClientSecret)
	start := "authorization_endpoint"
	switch p.Flow {
	case "", "browser":
	case "device":
		start = "device_authorization_endpoint"
	default:
		c.Addf(path+".flow", "must be browser or device")
	}
	urls := map[string]string{
		"issuer": p.Issuer, "token_endpoint": p.TokenEndpoint,
		"authorization_endpoint":        p.AuthorizationEndpoint,
		"device_authorization_endpoint": p.DeviceAuthorizationEndpoint,
	}
	each(path, urls, func(path, _, address string) {
		if address != "" {
			c.plainURL(path, address)
		}
	})
	givesEndpoint := p.TokenEndpoint+p.AuthorizationEndpoint+p.DeviceAuthorizationEndpoint != ""
	switch {
	case p.Issuer != "":
	case p.ClientID == "" && givesEndpoint:
		c.Addf(path, "needs issuer or client_id beside its endpoints")
	case p.ClientID != "" && (urls[start] == "" || p.TokenEndpoint == ""):
		c.Addf(path, "needs issuer, or both %s and token_endpoint", start)
	}
	for i, scope := range p.Scopes {
		if !scopeSyntax.MatchString(scope) {
			c.Addf(fmt.Sprintf("%s.scopes[%d]", path, i), "must be one scope, with no space or quote")
		}
	}
}
