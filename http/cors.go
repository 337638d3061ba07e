package httpapi

import (
	"net/http"
	"slices"
	"strings"
)

// answerCORS lets pages of the allowed origins read the response. It reports
// whether the request was their preflight, which it has then answered.
func (s *server) answerCORS(w http.ResponseWriter, r *http.Request) bool {
	if len(s.CORSOrigins) == 0 {
		return false
	}
	header, origin := w.Header(), r.Header.Get("Origin")
	header.Add("Vary", "Origin")
	switch {
	case s.listsOrigin(origin):
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true")
	case origin != "" && slices.Contains(s.CORSOrigins, "*"):
		header.Set("Access-Control-Allow-Origin", "*") // never with cookies
	default:
		return false
	}
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		header.Set("Access-Control-Expose-Headers",
			"Request-Id, Retry-After, ETag, Wardrik-Conversation, X-Should-Retry")
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	header.Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
	return true
}

// listsOrigin reports whether origin is allowed by name, and so trusted with sessions.
func (s *server) listsOrigin(origin string) bool {
	return origin != "" && slices.ContainsFunc(s.CORSOrigins, func(listed string) bool {
		return listed != "*" && strings.EqualFold(strings.TrimSuffix(listed, "/"), origin)
	})
}
