package session_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

func TestACallThatCannotBeContinuedMayHaveRun(t *testing.T) {
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		go p.answer("tools/call", `{"resultType":"input_required","requestState":"halfway"}`)
		rounds := 0
		secondIsHeldBack := session.WithGate(t.Context(), func() error {
			if rounds++; rounds > 1 {
				return errors.New("held back")
			}
			return nil
		})
		if got := p.call(secondIsHeldBack, nil); got.Fate != tool.MayHaveRun {
			t.Errorf("got %+v", got)
		}
	})
}

func TestARefusalKeepsItsData(t *testing.T) {
	withPeer(t, session.Revision, func(t *testing.T, p *peer) {
		go func() {
			p.say(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"Invalid","data":{"field":"order"}}}`,
				p.expect("tools/call").ID)
		}()
		if got := p.call(t.Context(), nil); !got.IsError || !strings.Contains(got.Text, `{"field":"order"}`) {
			t.Errorf("got %+v", got)
		}
	})
}
