package gateway

import (
	"testing"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
)

func TestABreakerOpensRestsAndCloses(t *testing.T) {
	var b breakers
	c, now := circuitOf(model.Endpoint{Name: "a", Key: "k"}, "m"), time.Unix(0, 0)
	outage := &model.Error{Retryable: true}
	expect := func(when string, open bool) {
		t.Helper()
		if b.open(c, now) != open {
			t.Fatalf("%s, open is %v", when, !open)
		}
	}
	for _, failure := range []*model.Error{outage, outage, {Type: model.ContextOverflow}, outage, outage} {
		b.end(c, now, failure)
		expect("before three failures in a row", false)
	}
	b.end(c, now, &model.Error{Type: model.Unauthorized})
	for _, seconds := range []time.Duration{30, 60, 120, 240, 300, 300} {
		now = now.Add(seconds*time.Second - 1)
		expect("just before its rest ends", true)
		now = now.Add(1)
		expect("after its rest", false)
		b.begin(c, now)
		expect("during the trial", true)
		b.end(c, now, outage)
	}
	for _, other := range []circuit{
		circuitOf(model.Endpoint{Name: "b", Key: "k"}, "m"),
		circuitOf(model.Endpoint{Name: "a", Key: "other"}, "m"),
		circuitOf(model.Endpoint{Name: "a", Key: "k"}, "other"),
	} {
		if b.open(other, now) {
			t.Error("another endpoint, key or model shares the breaker")
		}
	}
	b.end(c, now, nil)
	expect("after a success", false)
	b.end(c, now, &model.Error{Retryable: true, RetryAfter: time.Minute})
	expect("after a long Retry-After", true)
}
