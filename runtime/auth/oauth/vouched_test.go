package oauth_test

import (
	"net/http"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestAnOrgsOwnerCannotBorrowASignIn(t *testing.T) {
	openSite(t, 1, runtimetest.Options{}).run("by naming a colleague in a token", "", func(d *desk) {
		ctx := d.c.Context()
		d.signIn(maria, "m")
		issued := must.Get(d.as(tomas).CreateToken(ctx, protocol.TokenRequest{
			Name: "web", Principal: maria, Roles: []protocol.Role{protocol.Owner}, Resources: []string{"acme/*"},
		}))(d)
		vouched := must.Get(d.c.Runtime(d.c.Nodes[0]).Authenticate(ctx, issued.Secret))(d)
		call := func(tool string) protocol.Reply {
			ask := protocol.Ask{Content: "/call issues__" + tool + " {}"}
			return must.Get(vouched.Reply(ctx, d.target, protocol.ReplyRequest{Ask: ask}))(d)
		}

		id := d.parked(call("connect"), protocol.NeedsSignIn)
		link := must.Get(vouched.Authorization(ctx, d.target, id))(d)
		d.shows(d.browser.Open(d.browser.Approve(link.URL, "v")), http.StatusOK, "Connected")
		d.answered(d.target, "Connected to issues")
		equal(d, "the vouched token's call", call("whoami").Text, "you are v")
		equal(d, "her own call", d.call(maria, d.target, "whoami").Text, "you are m")

		must.Get(vouched.Disconnect(ctx, d.provider))(d)
		equal(d, "her own sign-in stands", d.connected(maria), true)
	})
}
