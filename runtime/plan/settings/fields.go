package settings

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
)

var (
	nameSyntax     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	plainKey       = regexp.MustCompile(`^[A-Za-z0-9_:/.-]{1,100}$`)
	headerSyntax   = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	variableSyntax = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	scopeSyntax    = regexp.MustCompile(`^[!#-\[\]-~]+$`)
	// credentialName fits Authorization, X-Api-Key and GITHUB_TOKEN, but not MAX_TOKENS.
	credentialName = regexp.MustCompile(`(?i)(authorization|cookie|token|secret|password|apikey|(^|[_-])(key|auth))$`)
)

// join extends a path by a map's key, quoted if it could pass for anything else.
func join(path, key string) string {
	if plainKey.MatchString(key) {
		return path + "." + key
	}
	return fmt.Sprintf("%s[%.64q]", path, key)
}

const storeIt = "store the value with PUT /v1/secrets/NAME"

// secret checks an optional field that is wholly a secret.
func (c *checker) secret(path, value string) {
	if _, ok := SecretName(value); !ok && value != "" {
		c.Addf(path, "must be a reference such as ${NAME}, since Settings is not sealed; %s", storeIt)
	}
}

// template checks a value that may hold references, and must if its name is a credential's.
func (c *checker) template(path, name, value string) {
	switch rest := reference.ReplaceAllString(value, "-"); {
	case strings.Contains(rest, "${"):
		c.Addf(path, `has a "${" that does not start a reference such as ${NAME}`)
	case rest == value && value != "" && credentialName.MatchString(name):
		c.Addf(path, "looks like a credential, so it must use a reference such as ${NAME}; %s", storeIt)
	}
}

func (c *checker) header(path, name, value string) {
	if !headerSyntax.MatchString(name) {
		c.Addf(path, "is not the name of an HTTP header")
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		c.Addf(path, "must not contain a control character")
	}
	c.template(path, name, value)
}

func (c *checker) variable(path, name, value string) {
	if !variableSyntax.MatchString(name) {
		c.Addf(path, "is not the name of an environment variable")
	}
	if strings.Contains(value, "\x00") {
		c.Addf(path, "must not contain a zero byte")
	}
	c.template(path, name, value)
}

// plainURL checks a URL that is used as it stands.
func (c *checker) plainURL(path, address string) {
	if strings.Contains(address, "${") {
		c.Addf(path, "takes no ${NAME}; write the URL itself")
		return
	}
	c.secretURL(path, address)
}

// secretURL checks a URL any part of which may be a reference.
func (c *checker) secretURL(path, address string) {
	const anywhere = "0" // parses as a host, a port or a path
	sample := reference.ReplaceAllString(address, anywhere)
	if strings.HasPrefix(address, "${") {
		sample = "https://" + sample
	}
	switch u, err := url.Parse(sample); {
	case address == "":
		c.Addf(path, "is required")
	case strings.Contains(sample, "${"):
		c.template(path, "", address)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		c.Addf(path, "must be an http or https URL with a host")
	case u.User != nil:
		c.Addf(path, "must not hold a user or password, since Settings is not sealed; %s", storeIt)
	default:
		_, query, _ := strings.Cut(address, "?")
		for parameter := range strings.SplitSeq(query, "&") {
			name, value, _ := strings.Cut(parameter, "=")
			c.template(path, name, value)
		}
	}
}

// resources refuses a pattern that can cover no agent. An agent's ID written
// for its resource name would otherwise leave it without its imposed policy.
func (c *checker) resources(path string, patterns []string) {
	for i, pattern := range patterns {
		path := fmt.Sprintf("%s.resources[%d]", path, i)
		id := protocol.AgentID(pattern)
		switch err := protocol.ValidateName(path, pattern); {
		case err != nil:
			c.Problems = append(c.Problems, err.Error())
		case strings.Contains(pattern, "*") || namesAgent(pattern):
		case id.Validate() == nil:
			c.Addf(path, "%q covers no agent; write %q for the agent with that ID, or %q for all under it",
				pattern, id.Resource(), pattern+"/*")
		default:
			c.Addf(path, "%q covers no agent; write a pattern such as acme/* or acme/agent/triage", pattern)
		}
	}
}

func namesAgent(resource string) bool { return access.Match("*/agent/*", resource) }
