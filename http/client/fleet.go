package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/wardrikd/wardrik/protocol"
)

func onTemplate(method string, id protocol.TemplateID, suffix string) *request {
	r := route(method, "/v1/templates/"+url.PathEscape(id.Owner())+"/"+url.PathEscape(id.Name())+suffix)
	r.invalid = id.Validate()
	return r
}

// PutTemplate saves a new version of a template, and returns its number. It goes live unless it is a draft.
func (c *Client) PutTemplate(
	ctx context.Context, id protocol.TemplateID, definition protocol.Definition, draft bool,
) (version int, err error) {
	r := onTemplate(http.MethodPut, id, "").with("draft", strconv.FormatBool(draft)).sending(definition).onlyOnce()
	saved, err := fetch[protocol.Saved](ctx, c, r)
	return saved.Version, err
}

// Template returns a template with one version's definition: for 0, the live one's.
func (c *Client) Template(ctx context.Context, id protocol.TemplateID, version int) (protocol.Template, error) {
	r := onTemplate(http.MethodGet, id, "")
	if version != 0 {
		r.with("version", strconv.Itoa(version))
	}
	return fetch[protocol.Template](ctx, c, r)
}

// RollOut gives a version to a share of a template's agents, or makes it live. It also rolls back.
func (c *Client) RollOut(
	ctx context.Context, id protocol.TemplateID, rollout protocol.Rollout,
) (protocol.TemplateSummary, error) {
	return fetch[protocol.TemplateSummary](ctx, c, onTemplate(http.MethodPut, id, "/rollout").sending(rollout))
}

// DeleteTemplate removes a template with all its versions. It is a Conflict while agents use it.
func (c *Client) DeleteTemplate(ctx context.Context, id protocol.TemplateID) error {
	return c.do(ctx, onTemplate(http.MethodDelete, id, "").onlyOnce(), nil)
}

// DefineIf is Define, but a Conflict if the definition has changed since DefinitionView had that ETag.
func (c *Client) DefineIf(
	ctx context.Context, agent protocol.AgentID, definition protocol.Definition, etag string,
) (protocol.Snapshot, error) {
	return fetch[protocol.Snapshot](ctx, c, onAgent(http.MethodPut, agent, "").sending(definition).ifMatch(etag))
}

// PatchDefinition changes an agent's definition by a JSON merge patch. Unless etag is empty, it is a Conflict if the
// definition has changed since DefinitionView had that ETag.
func (c *Client) PatchDefinition(
	ctx context.Context, agent protocol.AgentID, patch json.RawMessage, etag string,
) (protocol.Snapshot, error) {
	return fetch[protocol.Snapshot](ctx, c, onAgent(http.MethodPatch, agent, "").sending(patch).ifMatch(etag))
}

// UsageReport returns a page of what agents used in a range of days, forgotten ones included.
func (c *Client) UsageReport(ctx context.Context, q protocol.UsageQuery) (protocol.UsageReport, error) {
	r := route(http.MethodGet, "/v1/usage").selecting(q.Selection).paged("after", q.After, q.Limit)
	return fetch[protocol.UsageReport](ctx, c, r.with("from", q.From).with("to", q.To).with("by", q.By))
}

// Definition returns an agent's definition as stored, with the tool patterns that match nothing now.
func (c *Client) Definition(ctx context.Context, agent protocol.AgentID) (protocol.DefinitionView, error) {
	var view protocol.DefinitionView
	etag, err := c.versioned(ctx, onAgent(http.MethodGet, agent, "/definition"), &view)
	view.ETag = etag
	return view, err
}
