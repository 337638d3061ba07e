package compat

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
)

const (
	// progressInterval is well within the minute after which MCP's clients give up on a silent call.
	progressInterval = 5 * time.Second
	// mcpTimeout outlasts a reply's wait, and bounds how long a client that does not read can hold its answer.
	mcpTimeout = 11 * time.Minute
)

func mcpOperations(own []*routes.Operation, api http.Handler, version string) []*routes.Operation {
	door := &mcpDoor{api: api, version: cmp.Or(version, "dev"), tools: toolsOf(own)}
	// Each tool waits its own turn at the gates, as the operation that it is.
	return []*routes.Operation{{
		ID: "mcp.post", Route: "POST /mcp", Role: routes.AnyRole, Status: http.StatusOK, Urgency: routes.Message,
		Params:  []routes.Param{{Name: "agent"}},
		Handler: routes.Handler{Serve: door.serve},
	}}
}

type mcpDoor struct {
	api     http.Handler
	version string
	tools   []operationTool
}

// serve makes a server for each request, with the tools that its token may use. So no session is kept.
func (d *mcpDoor) serve(c *routes.Call) error {
	body, err := c.Body()
	if err != nil {
		return err
	}
	// It fails for a token that has just been revoked, which must not even list the tools.
	if _, err := c.Scope.Caller(c.Ctx); err != nil {
		return err
	}
	tools := server.NewMCPServer("wardrik", d.version, server.WithToolCapabilities(false), server.WithRecovery())
	if c.Query.Has("agent") {
		agent := protocol.AgentID(c.Query.Get("agent"))
		if err := agent.Validate(); err != nil {
			return err
		}
		tools.AddTool(askTool(agent), askHandler(c, agent))
	} else {
		for _, tool := range d.tools {
			if tool.allows(c.Scope) {
				tools.AddTool(tool.Tool, tool.handler(d.api, c.HTTP.Request()))
			}
		}
	}

	ctx, cancel := context.WithTimeout(c.Ctx, mcpTimeout)
	defer cancel()
	request := c.HTTP.Request().WithContext(ctx)
	request.Body = io.NopCloser(bytes.NewReader(body))
	_ = http.NewResponseController(c.HTTP.Response().Writer).SetWriteDeadline(time.Now().Add(mcpTimeout))
	c.HTTP.Response().Header().Set("X-Accel-Buffering", "no")
	// A node behind a proxy on its own machine sees public names on loopback. A rebound name gains nothing here,
	// because every request needs a token.
	server.NewStreamableHTTPServer(tools, server.WithStateLess(true), server.WithDisableLocalhostProtection(true),
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)),
	).ServeHTTP(c.HTTP.Response(), request)
	return nil
}

func askTool(agent protocol.AgentID) mcp.Tool {
	return mcp.NewTool("ask",
		mcp.WithDescription(fmt.Sprintf("Sends a message to the agent %s, and waits for its answer.", agent)),
		mcp.WithString("content", mcp.Required(), mcp.Description("The message.")),
		mcp.WithString("conversation", mcp.Description("A conversation to go on with. By default a new one begins.")),
		mcp.WithString("id", mcp.Description(
			"An earlier message's ID. With its content and conversation, this fetches its answer and sends nothing.")),
	)
}

// asked is the structured result of ask.
type asked struct {
	protocol.Reply
	Conversation string `json:"conversation"`
}

func askHandler(c *routes.Call, agent protocol.AgentID) server.ToolHandlerFunc {
	return func(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var given struct{ Content, Conversation, ID string }
		if err := call.BindArguments(&given); err != nil {
			return mcp.NewToolResultErrorFromErr("arguments", err), nil
		}
		ask := protocol.Ask{ID: cmp.Or(given.ID, newID("msg_")), Content: given.Content}
		target := protocol.Target{Agent: agent}
		target.Conversation = cmp.Or(given.Conversation, conversationFor(c, "mcp", ask.ID))
		where := fmt.Sprintf("message %s in conversation %s", ask.ID, target.Conversation)

		stop := reportProgress(ctx, call, where)
		reply, err := c.Scope.Reply(ctx, target, protocol.ReplyRequest{Ask: ask})
		stop()
		if err != nil {
			return mcp.NewToolResultErrorFromErr(where, err), nil
		}
		text := content(reply)
		if reply.Error != nil {
			text = reply.Error.Message
		}
		// Many clients show a model only the text, and it needs the conversation's name to go on.
		result := mcp.NewToolResultStructured(asked{Reply: reply, Conversation: target.Conversation}, text)
		result.Content = append(result.Content, mcp.NewTextContent("("+where+")"))
		result.IsError = reply.Error != nil
		return result, nil
	}
}

// reportProgress names a message at once, so that a client which loses the connection can fetch its answer, and then
// keeps the call alive until stop.
func reportProgress(ctx context.Context, call mcp.CallToolRequest, where string) (stop func()) {
	if call.Params.Meta == nil || call.Params.Meta.ProgressToken == nil {
		return func() {}
	}
	report := func(count int) {
		// A report that is lost is followed by another.
		_ = server.ServerFromContext(ctx).SendNotificationToClient(ctx, "notifications/progress", object{
			"progressToken": call.Params.Meta.ProgressToken, "progress": count, "message": "Answering " + where,
		})
	}
	report(0)
	stopped, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for count := 1; ; count++ {
			select {
			case <-time.After(progressInterval):
				report(count)
			case <-stopped:
				return
			}
		}
	}()
	return func() {
		close(stopped)
		<-ended
	}
}
