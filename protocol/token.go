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
)

// Token describes a credential, without its secret.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Principal Ref       `json:"principal"`
	Roles     []Role    `json:"roles"`
	Resources []string  `json:"resources"`
	CreatedAt time.Time `json:"created_at"`
	Expires   time.Time `json:"expires,omitzero"`
}

// TokenRequest asks for a token no wider and no longer-lived than the caller's.
type TokenRequest struct {
	Name      string   `json:"name"`
	Roles     []Role   `json:"roles"`
	Resources []string `json:"resources"`
	ExpiresIn *Seconds `json:"expires_in,omitempty"`
	Principal string   `json:"principal,omitempty"`
}

// IssuedToken is a new token with its secret, which is never shown again.
type IssuedToken struct {
	Token  Token  `json:"token"`
	Secret string `json:"secret"`
}
