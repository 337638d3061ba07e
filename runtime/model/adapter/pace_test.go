package adapter

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
)

// ready is a connection on which some bytes have always come.
type ready struct{ net.Conn }

func (ready) Read(p []byte) (int, error) { return min(len(p), 10), nil }

func TestWhenAReadWaits(t *testing.T) {
	for _, c := range []struct {
		name              string
		shared            bool
		own, others, room int
		want              time.Duration
	}{
		{"one answer among many", false, 1, manyFlows, 100, ownBeat},
		{"many on one connection", true, manyFlows, 0, 100, sharedBeat},
		{"one answer among few", false, 1, manyFlows - 2, 100, 0},
		{"few on one connection", true, manyFlows - 1, manyFlows, 100, 0},
		{"an answer that has just begun", false, 0, manyFlows, 100, 0},
		{"more may have come", false, 1, manyFlows, 10, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			conn := &pacedConn{Conn: ready{}, all: &pace{began: time.Now()}, ended: make(chan struct{}, 1)}
			conn.shared.Store(c.shared)
			conn.flows.Store(int32(c.own))
			conn.all.flows.Store(int32(c.own + c.others))
			time.Sleep(ownBeat)
			began := time.Now()
			for range 2 {
				_, _ = conn.Read(make([]byte, c.room))
			}
			if got := time.Since(began); got != c.want {
				t.Errorf("%s: waited %v, want %v", c.name, got, c.want)
			}
		})
	}
}

func TestTheNextCallDoesNotWaitForTheBeatOfTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := &pacedConn{Conn: ready{}, all: &pace{began: time.Now()}, ended: make(chan struct{}, 1), drained: 1}
		conn.all.flows.Store(manyFlows)
		conn.join()
		time.AfterFunc(time.Millisecond, conn.leave)
		_, _ = conn.Read(make([]byte, 100))
		if got := time.Since(conn.all.began); got != time.Millisecond {
			t.Errorf("waited %v", got)
		}
	})
}

func TestPacedAnswersArriveWhole(t *testing.T) {
	for _, wire := range []string{"plain", "TLS", "HTTP/2"} {
		t.Run(wire, func(t *testing.T) {
			t.Parallel()
			const burst = 5000
			// Each answer trickles until all of them are read on a beat, and then ends in a burst.
			var trickling sync.WaitGroup
			trickling.Add(manyFlows)
			paced, allPaced := context.WithCancel(t.Context())
			defer allPaced()
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				for tick := time.Tick(3 * time.Millisecond); paced.Err() == nil; <-tick {
					fmt.Fprint(w, "data: a\n\n")
					_ = http.NewResponseController(w).Flush()
				}
				fmt.Fprint(w, strings.Repeat("data: b\n\n", burst))
			}))
			if server.EnableHTTP2 = wire == "HTTP/2"; wire == "plain" {
				server.Start()
			} else {
				server.StartTLS()
			}
			defer server.Close()
			server.Client().Transport.(*http.Transport).DialContext = Paced(new(net.Dialer).DialContext)

			var calls sync.WaitGroup
			pacing := make([]*pace, manyFlows)
			for i := range manyFlows {
				begun := make(chan struct{})
				begin, onBeat := sync.OnceFunc(func() { close(begun) }), sync.OnceFunc(trickling.Done)
				held := false
				exchange := func(ctx context.Context, conn *Conn, _ model.Request, answer *Answer) error {
					events, err := conn.Post(ctx, "", nil, nil)
					for begin(); err == nil && events.Next(); err = events.Err() {
						pacing[i] = conn.flow.conn.all
						if answer.Say(model.Text, string(events.Event().Data)); held {
							onBeat()
						}
					}
					return err
				}
				calls.Go(func() {
					defer onBeat()
					request := model.Request{Endpoint: model.Endpoint{BaseURL: server.URL}}
					got, err := Call(t.Context(), server.Client(), "", request,
						func(delta model.Delta) { held = held || delta.Held }, exchange)
					if err != nil || strings.TrimLeft(got.Parts[0].Text, "a") != strings.Repeat("b", burst) {
						t.Errorf("an answer did not arrive whole (error: %v)", err)
					}
				})
				<-begun // so that HTTP/2 has one connection
			}
			trickling.Wait()
			allPaced()
			calls.Wait()
			if left := pacing[0].flows.Load(); left != 0 {
				t.Errorf("%d answers still count", left)
			}
		})
	}
}
