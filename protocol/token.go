package protocol

import "time"

// Role is a kind of thing that a token may do. Only Owner includes others.
type Role string

// The roles.
const (
	Reader    Role = "reader"
	Messenger Role = "messenger"
	Approver  Role = "approver"
	Definer   Role = "definer"
	Worker    Role = "worker"
	Owner     Role = "owner"
	// Chatter is for an end user's browser. It sees only the words of conversations that are its principal's.
	Chatter Role = "chatter"
)

// Token describes a credential, without its secret.
type Token struct {
	ID        string    `json:"id" doc:"The token's ID."`
	Name      string    `json:"name" doc:"What it is for."`
	Principal Ref       `json:"principal" doc:"Whom it acts as."`
	Roles     []Role    `json:"roles" enum:"reader,messenger,approver,definer,worker,owner,chatter" doc:"What it may do."`
	Resources []string  `json:"resources" doc:"Patterns of the resources that it reaches."`
	CreatedAt time.Time `json:"created_at" doc:"When it was made."`
	Expires   time.Time `json:"expires,omitzero" doc:"When it stops working, unless it lasts until revoked."`
	Vouched   bool      `json:"vouched,omitempty" doc:"Whether an org's owner named its principal. It then uses only sign-ins made through such tokens."`
}

// TokenRequest asks for a token no wider and no longer-lived than the caller's.
type TokenRequest struct {
	Name      string   `json:"name" doc:"What it is for."`
	Roles     []Role   `json:"roles" enum:"reader,messenger,approver,definer,worker,owner,chatter" doc:"What it may do."`
	Resources []string `json:"resources" doc:"Patterns of the resources that it reaches; * crosses slashes."`
	ExpiresIn *Seconds `json:"expires_in,omitempty" doc:"Seconds that it lasts: 90 days by default, cut to the caller's own life."`
	Principal string   `json:"principal,omitempty" doc:"Whom it acts as: the caller by default. A root token may name another, and so may an org's owner within that org."`
}

// IssuedToken is a new token with its secret, which is never shown again.
type IssuedToken struct {
	Token  Token  `json:"token" doc:"The token."`
	Secret string `json:"secret" doc:"The bearer token, which is never shown again."`
}
