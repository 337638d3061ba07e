package rows

import (
	"crypto/sha256"
	"strings"
)

const (
	// SignIns starts every grant, flow and registered client. They are sealed.
	SignIns = "U"
	// awaiting starts the index of conversations that wait for a sign-in.
	awaiting = "W"

	// SignInFlows has the flows that must be polled, or have expired.
	SignInFlows Queue = "f"
	// SignedIn has the principals who have a new grant, until their conversations have been told.
	SignedIn Queue = "s"
)

// SignIn holds the grant of the account with that handle.
func SignIn(handle string) string { return SignIns + "g" + handle }

// SignInFlow holds the latest flow of the account with that handle.
func SignInFlow(handle string) string { return SignIns + "f" + handle }

// Awaiting starts the conversations in which a call waits for the principal to sign in.
func Awaiting(principal string) string {
	sum := sha256.Sum256([]byte(principal))
	return awaiting + string(sum[:16])
}

// ParseAwaiting reads a key under Awaiting(principal).
func ParseAwaiting(principal, key string) Conversation {
	return ParseConversation(strings.TrimPrefix(key, Awaiting(principal)))
}

// SignInClient holds the client that the cluster registered for a provider. With no name it is their prefix.
func SignInClient(provider string) string { return SignIns + "c" + provider }
