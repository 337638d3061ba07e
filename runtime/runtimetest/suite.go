package runtimetest

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

// Suite is a cluster that a test's cases share, each in an org of its own.
type Suite struct {
	*Cluster
	T    *testing.T
	orgs atomic.Int32
}

// StartSuite starts a cluster, and lets t run in parallel with other tests.
func StartSuite(t *testing.T, size int, opts Options) *Suite {
	t.Parallel()
	return &Suite{Cluster: Start(t, size, opts), T: t}
}

// Case runs a subtest on a main conversation.
func (m *Suite) Case(name string, test func(*Fixture)) {
	m.T.Run(name, func(t *testing.T) { test(m.Fixture(t, "")) })
}

// CaseOnBoth runs a subtest on a main conversation, and another on a named one.
func (m *Suite) CaseOnBoth(name string, test func(*Fixture)) {
	m.Case(name+"/main", test)
	m.T.Run(name+"/named", func(t *testing.T) { test(m.Fixture(t, "C1")) })
}

// CaseInBothFormats runs a subtest in Anthropic's wire format, and another in OpenAI's.
func (m *Suite) CaseInBothFormats(name string, test func(*Fixture)) {
	for _, api := range []modeltest.API{modeltest.Anthropic, modeltest.OpenAI} {
		m.Case(name+"/"+string(api), func(s *Fixture) {
			s.API = api
			test(s)
		})
	}
}

// Fixture returns a conversation in a new org. Its agent is not defined yet.
func (m *Suite) Fixture(t *testing.T, conversation string) *Fixture {
	s := &Fixture{
		Cluster: m.In(t), T: t, Org: fmt.Sprint("org", m.orgs.Add(1)), API: modeltest.Anthropic, Model: "test:echo",
	}
	s.Ctx, s.Target = s.Context(), protocol.Target{Agent: protocol.AgentID(s.Org + "/shop"), Conversation: conversation}
	return s
}

// CaseInEveryFormat runs a subtest in each wire format that the fake provider speaks.
func (m *Suite) CaseInEveryFormat(name string, test func(*Fixture)) {
	for _, api := range []modeltest.API{modeltest.Anthropic, modeltest.OpenAI, modeltest.Responses, modeltest.Gemini} {
		m.Case(name+"/"+string(api), func(s *Fixture) {
			s.API = api
			test(s)
		})
	}
}
