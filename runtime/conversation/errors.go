package conversation

import (
	"github.com/wardrikd/wardrik/protocol"
)

// NoSuchAgent is the answer for an agent that is not defined, and for one beyond a caller's reach.
func NoSuchAgent(id protocol.AgentID) *protocol.Error {
	return protocol.Errorf(protocol.NotFound, "agent %q is not defined", string(id))
}

// Asleep is the answer to what only an awake agent can say.
func Asleep(id protocol.AgentID) *protocol.Error {
	return protocol.Errorf(protocol.NotFound, "agent %q is asleep", string(id))
}

// Revoked is the answer to a token that no longer stands.
func Revoked() *protocol.Error {
	return protocol.Errorf(protocol.Unauthorized, "the token is unknown, revoked or expired")
}

// NoQuorum is the answer of a node that cannot tell what is true.
func NoQuorum() *protocol.Error {
	return protocol.Errorf(protocol.Unavailable,
		"this node cannot reach a quorum of the cluster; "+
			"try again, or try another node (a write may still take effect)")
}

// TooLate is the answer to a request whose command the log no longer remembers.
// It was held up for minutes, or the leader's clock jumped.
func TooLate() *protocol.Error {
	return protocol.Errorf(protocol.Unavailable,
		"the request is too old by the leader's clock; try again (a write may have taken effect)")
}
