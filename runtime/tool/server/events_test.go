package server

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func TestAnEventsDataIsJoined(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for stream, want := range map[string]string{
		"id: 1\ndata: [1,\ndata: 2]\n\ndata: 3\n\n": "id: 1\ndata: [1,  2]\n\ndata: 3\n\n",
		"data:" + long + "\r\ndata:y\r\n\r\n":       "data:" + long + "\r y\r\n\r\n",
		": hello\ndata: 1\n":                        ": hello\ndata: 1\n",
	} {
		if got, err := io.ReadAll(joinEvents(io.NopCloser(strings.NewReader(stream)))); string(got) != want || err != nil {
			t.Errorf("%.40q gave %.40q, %v", stream, got, err)
		}
	}
}

func TestAnEndlessEventEndsAtTheLimit(t *testing.T) {
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		lines := strings.Repeat("data: "+strings.Repeat("x", 60)+"\n", 1000)
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, lines)
		}
	}))
	defer endless.Close()
	p := NewPool(Options{})
	defer p.Close()
	if _, err := p.Tools(t.Context(), "s", protocol.Server{URL: endless.URL}); !errors.Is(err, errTooLong) {
		t.Errorf("got %v", err)
	}
}
