package oauth_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// The provider itself fails a test in which a refresh token is spent twice.
func TestRefresh(t *testing.T) {
	s := openSite(t, 3, runtimetest.Options{})
	run := func(name string, test func(*desk)) {
		s.run(name, "", func(d *desk) {
			d.github.Expiring(28800)
			d.signIn(maria, "m")
			equal(d, "the first call", d.call(maria, d.target, "whoami").Text, "you are m")
			d.github.RevokeAccess()
			test(d)
		})
	}

	run("happens once for calls on every node", func(d *desk) {
		for round := range 3 {
			var calls sync.WaitGroup
			for i := range 6 {
				target := d.in(fmt.Sprint("c", i))
				if round == 1 {
					must.Get(d.root().Move(d.c.Context(), target, protocol.Move{Node: d.c.Nodes[i%3].Name}))(d)
				}
				calls.Go(func() { equal(d, "the answer", d.call(maria, target, "whoami").Text, "you are m") })
			}
			calls.Wait()
			equal(d, "refreshes", d.github.Requests("refresh_token"), round+1)
			d.github.RevokeAccess()
		}
	})

	run("comes before a token expires", func(d *desk) {
		d.github.Expiring(2)
		clustertest.Eventually(d, "a token that nobody refused is refreshed", func() bool {
			equal(d, "the answer", d.call(maria, d.target, "whoami").Text, "you are m")
			return d.github.Requests("refresh_token") > 1
		})
	})

	run("that is refused means a new sign-in", func(d *desk) {
		d.github.RevokeAll()
		d.parked(d.call(maria, d.target, "whoami"), protocol.NeedsSignIn)
		equal(d, "connected", d.connected(maria), false)
		d.signIn(maria, "again")
		d.answered(d.target, "you are again")
	})

	run("whose answer is lost is not repeated", func(d *desk) {
		d.github.Intercept(func(_ url.Values, serve func(http.ResponseWriter), _ http.ResponseWriter) {
			serve(httptest.NewRecorder())
			panic(http.ErrAbortHandler)
		})
		d.parked(d.call(maria, d.target, "whoami"), protocol.NeedsSignIn)
		d.parked(d.call(maria, d.in("later"), "connect"), protocol.NeedsSignIn)
		equal(d, "refreshes", d.github.Requests("refresh_token"), 1)
	})

	run("that is turned away keeps the grant", func(d *desk) {
		d.github.Intercept(func(_ url.Values, _ func(http.ResponseWriter), w http.ResponseWriter) {
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		has(d, d.call(maria, d.target, "whoami").Text, "HTTP 503", "did not run")
		d.github.Intercept(nil)
		equal(d, "the next call", d.call(maria, d.target, "whoami").Text, "you are m")
	})

	run("outlasts the turn that needed it", func(d *desk) {
		d.github.Intercept(func(_ url.Values, serve func(http.ResponseWriter), w http.ResponseWriter) {
			must.Get(0, d.root().Cancel(d.c.Context(), d.target, false))(d)
			serve(w)
		})
		equal(d, "the first run", string(d.call(maria, d.target, "whoami").Status), "cancelled")
		equal(d, "the next call", d.call(maria, d.in("next"), "whoami").Text, "you are m")
		equal(d, "refreshes", d.github.Requests("refresh_token"), 1)
	})

	run("does not undo a disconnect", func(d *desk) {
		d.github.Intercept(func(_ url.Values, serve func(http.ResponseWriter), w http.ResponseWriter) {
			must.Get(d.as(maria).Disconnect(d.c.Context(), d.provider))(d)
			serve(w)
		})
		d.parked(d.call(maria, d.target, "whoami"), protocol.NeedsSignIn)
	})
}
