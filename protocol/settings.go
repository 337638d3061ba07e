package protocol

// Settings is the cluster's one replicated configuration. It holds secrets only
// as ${NAME}. Wherever it takes Resources, none means every agent.
type Settings struct {
	Defaults      Defaults                `json:"defaults,omitzero" doc:"What fills in for keys that a definition leaves out."`
	Endpoints     map[string]Endpoint     `json:"endpoints,omitempty" doc:"Further places that serve models, by provider name."`
	Prices        map[string]Price        `json:"prices,omitempty" doc:"Prices and windows, by provider:model."`
	Policies      map[string]Policy       `json:"policies,omitempty" doc:"Policies that definitions can name."`
	Imposed       []Imposed               `json:"imposed,omitempty" doc:"Policies that apply whatever a definition says."`
	Servers       map[string]Server       `json:"servers,omitempty" doc:"MCP servers, by the name that tool patterns use."`
	Notify        map[string]NotifyTarget `json:"notify,omitempty" doc:"Places to post notices, by name."`
	Channels      map[string]Channel      `json:"channels,omitempty" level:"2" doc:"Chat services in which people talk to agents, by name."`
	OAuth         *OAuth                  `json:"oauth,omitempty" doc:"Sign-ins."`
	ObjectStore   *ObjectStore            `json:"object_store,omitempty" level:"2" doc:"A bucket for blobs and cold data."`
	RetentionDays *float64                `json:"retention_days,omitempty" doc:"How long events are kept: 30 by default, and may be a fraction."`
	HistoryDays   *float64                `json:"history_days,omitempty" level:"2" doc:"How long a conversation is kept after its last message: for ever by default."`
	Quotas        []Quota                 `json:"quotas,omitempty" level:"2" doc:"Limits on what each org stores."`
}

// Defaults fill in what a definition leaves out.
type Defaults struct {
	Model string `json:"model,omitempty" doc:"provider:model."`
}

// Endpoint is a further place that serves models.
type Endpoint struct {
	API       string            `json:"api" enum:"openai,openai-responses,anthropic,gemini" level:"2,openai-responses,gemini" doc:"The wire format that it speaks: openai is Chat Completions."`
	BaseURL   string            `json:"base_url" doc:"Its address."`
	Key       string            `json:"key,omitempty" doc:"Its API key, as ${NAME}."`
	Headers   map[string]string `json:"headers,omitempty" level:"2" doc:"Sent with each request. A value may hold ${NAME}."`
	Resources []string          `json:"resources,omitempty" doc:"The agents that may use it: all by default."`
}

// Price is what a million tokens of a model cost in US dollars, and its context window.
type Price struct {
	Input      *float64 `json:"input,omitempty" doc:"US dollars for a million input tokens."`
	Output     *float64 `json:"output,omitempty" doc:"US dollars for a million output tokens."`
	CacheRead  *float64 `json:"cache_read,omitempty" doc:"US dollars for a million tokens read from the cache."`
	CacheWrite *float64 `json:"cache_write,omitempty" doc:"US dollars for a million tokens written to the cache."`
	Window     int      `json:"window,omitempty" doc:"The context window in tokens."`
}

// Imposed stacks a policy on agents, whatever their definitions say.
type Imposed struct {
	Policy    Policy   `json:"policy" doc:"A policy, or the name of one."`
	Resources []string `json:"resources,omitempty" doc:"The agents that it applies to: all by default."`
	Shared    bool     `json:"shared,omitempty" level:"2" doc:"Whether they all draw on one budget."`
}

// Server is an MCP server: a URL, or a command that nodes may run.
type Server struct {
	URL       string            `json:"url,omitempty" doc:"Its streamable HTTP address. Give this or command."`
	Headers   map[string]string `json:"headers,omitempty" doc:"Sent with each request. A value may hold ${NAME}."`
	OAuth     string            `json:"oauth,omitempty" doc:"The provider whose sign-in calls use."`
	Command   []string          `json:"command,omitempty" doc:"The program and its arguments, run only on nodes that allow commands."`
	Env       map[string]string `json:"env,omitempty" doc:"The command's environment. A value may hold ${NAME}."`
	Trusted   bool              `json:"trusted,omitempty" doc:"Whether its results are spared from counting as outside content."`
	Resources []string          `json:"resources,omitempty" doc:"The agents that may use it: all by default."`
}

// NotifyTarget is where notices are posted.
type NotifyTarget struct {
	URL       string   `json:"url" doc:"Where notices are posted."`
	Secret    string   `json:"secret,omitempty" doc:"The key that signs them, as ${NAME}."`
	Resources []string `json:"resources,omitempty" doc:"The agents that may use it: all by default."`
}

// OAuth configures sign-ins. Page is the public URL of the /oauth pages.
type OAuth struct {
	Page      string                   `json:"page,omitempty" doc:"The public URL of the /oauth pages."`
	Providers map[string]OAuthProvider `json:"providers,omitempty" doc:"The services that people sign in to, by name."`
}

// OAuthProvider is a service that people sign in to.
type OAuthProvider struct {
	Issuer                      string   `json:"issuer,omitempty" doc:"The URL under which its discovery document is found."`
	ClientID                    string   `json:"client_id" doc:"The application's ID there. If it is empty, one is registered."`
	ClientSecret                string   `json:"client_secret,omitempty" doc:"The application's secret, as ${NAME}."`
	Scopes                      []string `json:"scopes,omitempty" doc:"The scopes to ask for."`
	Flow                        string   `json:"flow,omitempty" enum:"browser,device" doc:"How a person signs in: browser by default."`
	Resource                    string   `json:"resource,omitempty" level:"2" doc:"What tokens are asked for: its server's URL by default, or none."`
	AuthorizationEndpoint       string   `json:"authorization_endpoint,omitempty" doc:"For an issuer with no discovery document."`
	TokenEndpoint               string   `json:"token_endpoint,omitempty" doc:"For an issuer with no discovery document."`
	DeviceAuthorizationEndpoint string   `json:"device_authorization_endpoint,omitempty" doc:"For an issuer with no discovery document."`
}
