package oauthtest

import (
	"context"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

type userKey struct{}

// MCP is a server that answers 401 unless identify knows the bearer token's user. Its tool
// whoami is read-only and answers "you are USER"; label changes things, and answers "labelled by USER".
func MCP(identify func(token string) (user string)) http.Handler {
	say := func(words string) server.ToolHandlerFunc {
		return func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			user, _ := ctx.Value(userKey{}).(string)
			return mcp.NewToolResultText(words + user), nil
		}
	}
	tools := server.NewMCPServer("issues", "1")
	tools.AddTool(mcp.NewTool("whoami", mcp.WithReadOnlyHintAnnotation(true)), say("you are "))
	tools.AddTool(mcp.NewTool("label"), say("labelled by "))
	inner := server.NewStreamableHTTPServer(tools)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user := identify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if user == "" {
			http.Error(w, "bad credentials", http.StatusUnauthorized)
			return
		}
		if r.Method == http.MethodGet { // a stream that stays open would hold up the test's end
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		inner.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, user)))
	})
}
