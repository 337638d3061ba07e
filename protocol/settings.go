package protocol

// Settings is the cluster's one replicated configuration. It holds secrets only
// as ${NAME}. Wherever it takes Resources, none means every agent.
type Settings struct {
	Defaults      Defaults                `json:"defaults,omitzero"`
	Endpoints     map[string]Endpoint     `json:"endpoints,omitempty"`
	Prices        map[string]Price        `json:"prices,omitempty"`
	Policies      map[string]Policy       `json:"policies,omitempty"`
	Imposed       []Imposed               `json:"imposed,omitempty"`
	Servers       map[string]Server       `json:"servers,omitempty"`
	Notify        map[string]NotifyTarget `json:"notify,omitempty"`
	OAuth         *OAuth                  `json:"oauth,omitempty"`
	RetentionDays *float64                `json:"retention_days,omitempty"`
}

// Defaults fill in what a definition leaves out.
type Defaults struct {
	Model string `json:"model,omitempty"`
}

// Endpoint is a further place that serves models. API is openai or anthropic.
type Endpoint struct {
	API       string   `json:"api"`
	BaseURL   string   `json:"base_url"`
	Key       string   `json:"key,omitempty"`
	Resources []string `json:"resources,omitempty"`
}

// Price is what a million tokens of a model cost in US dollars, and its context window.
type Price struct {
	Input      *float64 `json:"input,omitempty"`
	Output     *float64 `json:"output,omitempty"`
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
	Window     int      `json:"window,omitempty"`
}

// Imposed stacks a policy on agents, whatever their definitions say.
type Imposed struct {
	Policy    Policy   `json:"policy"`
	Resources []string `json:"resources,omitempty"`
}

// Server is an MCP server: a URL, or a command that nodes may run.
type Server struct {
	URL       string            `json:"url,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	OAuth     string            `json:"oauth,omitempty"`
	Command   []string          `json:"command,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Trusted   bool              `json:"trusted,omitempty"`
	Resources []string          `json:"resources,omitempty"`
}

// NotifyTarget is where notices are posted.
type NotifyTarget struct {
	URL       string   `json:"url"`
	Secret    string   `json:"secret,omitempty"`
	Resources []string `json:"resources,omitempty"`
}

// OAuth configures sign-ins. Page is the public URL of the /oauth pages.
type OAuth struct {
	Page      string                   `json:"page,omitempty"`
	Providers map[string]OAuthProvider `json:"providers,omitempty"`
}

// OAuthProvider is a service that people sign in to.
type OAuthProvider struct {
	Issuer                      string   `json:"issuer,omitempty"`
	ClientID                    string   `json:"client_id"`
	ClientSecret                string   `json:"client_secret,omitempty"`
	Scopes                      []string `json:"scopes,omitempty"`
	Flow                        string   `json:"flow,omitempty"`
	AuthorizationEndpoint       string   `json:"authorization_endpoint,omitempty"`
	TokenEndpoint               string   `json:"token_endpoint,omitempty"`
	DeviceAuthorizationEndpoint string   `json:"device_authorization_endpoint,omitempty"`
}
