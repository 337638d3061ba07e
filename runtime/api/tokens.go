package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// A token is wrk_<ID in hex>_<secret in base64url>.
const (
	tokenPrefix     = "wrk_"
	tokenIDBytes    = 6
	tokenSecretSize = 32

	defaultTokenLife  = 90 * 24 * time.Hour
	maxTokenResources = 100
)

// Authenticate returns the operations of a token's bearer. It trusts the replica
// to say yes, since each operation checks the token again, but never to say no.
func (svc *Service) Authenticate(ctx context.Context, secret string) (*Scope, error) {
	rest, prefixed := strings.CutPrefix(secret, tokenPrefix)
	id, _, _ := strings.Cut(rest, "_")
	if !prefixed || len(id) != hex.EncodedLen(tokenIDBytes) {
		return nil, protocol.Errorf(protocol.Unauthorized,
			"this is not a token; send one as Authorization: Bearer wrk_…")
	}
	key, r := rows.Tokens+id, rows.NewReader(svc.store)
	token := svc.tokens.load(r, key)
	if token.revision == 0 {
		r.Fail(svc.node.QuietBarrier(ctx))
		token = svc.tokens.load(r, key)
	}
	hash := sha256.Sum256([]byte(secret))
	switch {
	case r.Err() != nil:
		return nil, svc.public(ctx, r.Err())
	case subtle.ConstantTimeCompare(hash[:], token.Hash) != 1, !token.Expires.IsZero() &&
		!wall.Now().Before(token.Expires):
		return nil, conversation.Revoked()
	}
	return &Scope{
		svc: svc, token: fsm.Check{Key: key, Revision: token.revision}, expires: token.Expires,
		grant: access.Grant{
			Principal: token.Principal.ID, Roles: token.Roles, Resources: token.Resources, Vouched: token.Vouched,
		},
	}, nil
}

// MintRoot makes a token that may do everything, until it is revoked, for someone who has proved the cluster's key.
func (svc *Service) MintRoot(ctx context.Context, name string) (secret string, err error) {
	root := access.Root()
	issued, err := svc.As(root).mint(ctx, protocol.Token{
		Name: name, Principal: protocol.Ref{ID: root.Principal}, Roles: root.Roles, Resources: root.Resources,
		CreatedAt: stamp(),
	})
	return issued.Secret, err
}

// isOperator reports whether the caller manages every token, and not only those of its own orgs.
func (s *Scope) isOperator() bool {
	return s.grant.Has(protocol.Owner) && s.grant.Reaches(protocol.Deployment)
}

// authorizeTokens passes an operator, or the owner of an org.
func (s *Scope) authorizeTokens(ctx context.Context) error {
	if s.isOperator() || !s.grant.OwnsAnOrg() {
		return s.authorizeOperator(ctx)
	}
	return cmp.Or(s.require(ctx, protocol.Owner), s.requireLevel(ctx, capability.Level2, "managing an org's tokens"))
}

func (s *Scope) manages(token protocol.Token) bool { return s.isOperator() || s.grant.Manages(token) }

// CreateToken makes a token that is no wider, and lasts no longer, than the caller's.
func (s *Scope) CreateToken(
	ctx context.Context, request protocol.TokenRequest,
) (issued protocol.IssuedToken, err error) {
	if err := s.authorizeTokens(ctx); err != nil {
		return issued, err
	}
	if err := checkTokenRequest(request).Err(); err != nil {
		return issued, err
	}
	token := protocol.Token{
		Name: request.Name, Principal: protocol.Ref{ID: cmp.Or(request.Principal, s.grant.Principal)},
		Roles: request.Roles, Resources: request.Resources, CreatedAt: stamp(),
	}
	token.Expires = token.CreatedAt.Add(defaultTokenLife)
	if request.ExpiresIn != nil {
		token.Expires = token.CreatedAt.Add(request.ExpiresIn.Duration())
	}
	outlives := !s.expires.IsZero() && token.Expires.After(s.expires)
	vouches := token.Principal.ID != s.grant.Principal && !s.grant.IsRoot()
	token.Vouched = vouches || s.grant.Vouched
	chats := slices.Contains(token.Roles, protocol.Chatter)
	switch {
	case !s.grant.Includes(access.Grant{Roles: token.Roles, Resources: token.Resources}):
		err = protocol.Errorf(protocol.Forbidden, "resources: a token cannot reach more than its maker's %q",
			s.grant.Resources)
	case vouches && !s.grant.Manages(token):
		err = protocol.Errorf(protocol.Forbidden,
			"principal: only a root token may name another principal, or an org's owner for a token within that org")
	case !s.manages(token):
		err = protocol.Errorf(protocol.Forbidden,
			"principal, resources: they must lie within one org of the caller's, as acme/@maria and acme/* do")
	case chats && !access.IsPerson(token.Principal.ID):
		err = protocol.Errorf(protocol.InvalidRequest, "principal: a chatter's must be a person, such as acme/@maria")
	case outlives && request.ExpiresIn != nil:
		err = protocol.Errorf(protocol.Forbidden, "expires_in: a token cannot outlive its maker, which expires at %s",
			s.expires.Format(time.RFC3339))
	}
	if err != nil {
		return issued, s.refuse(ctx, err)
	}
	if outlives {
		token.Expires = s.expires
	}
	if chats || token.Vouched {
		if err := s.requireLevel(ctx, capability.Level2, "a token for a chatter, or for an org's member,"); err != nil {
			return issued, err
		}
	}
	return s.mint(ctx, token)
}

func checkTokenRequest(request protocol.TokenRequest) (problems protocol.Problems) {
	checkName := func(field, name string) {
		if err := protocol.ValidateName(field, name); err != nil {
			problems = append(problems, err.Error())
		}
	}
	checkName("name", request.Name)
	if request.Principal != "" {
		checkName("principal", request.Principal)
	}
	known := []protocol.Role{
		protocol.Reader, protocol.Messenger, protocol.Approver, protocol.Definer, protocol.Worker, protocol.Owner,
		protocol.Chatter,
	}
	if len(request.Roles) == 0 || len(request.Roles) > len(known) ||
		slices.ContainsFunc(request.Roles, func(r protocol.Role) bool { return !slices.Contains(known, r) }) {
		problems.Addf("roles",
			"must list one or more of reader, messenger, approver, definer, worker, owner and chatter")
	}
	if len(request.Resources) == 0 || len(request.Resources) > maxTokenResources {
		problems.Addf("resources", "must list 1 to %d patterns, such as acme/*", maxTokenResources)
	}
	for i, pattern := range request.Resources {
		checkName(fmt.Sprintf("resources[%d]", i), pattern)
	}
	if request.ExpiresIn != nil && *request.ExpiresIn <= 0 {
		problems.Addf("expires_in", "must be more than 0 seconds")
	}
	return problems
}

func (s *Scope) mint(ctx context.Context, token protocol.Token) (issued protocol.IssuedToken, err error) {
	_, err = s.transact(ctx, func(tx *rows.Tx) error {
		token.ID = hex.EncodeToString(randomBytes(tokenIDBytes))
		issued = protocol.IssuedToken{
			Token: token, Secret: tokenPrefix + token.ID + "_" +
				base64.RawURLEncoding.EncodeToString(randomBytes(tokenSecretSize)),
		}
		hash := sha256.Sum256([]byte(issued.Secret))
		tx.Require(rows.Tokens+token.ID, 0)
		tx.Save(rows.Tokens+token.ID, rows.Token{Token: token, Hash: hash[:]})
		s.audit(tx, eventlog.Minted, eventlog.Act{Token: &token})
		return nil
	})
	if err != nil {
		return protocol.IssuedToken{}, err
	}
	return issued, nil
}

// Tokens lists the tokens that the caller manages and that have not been revoked, oldest first.
func (s *Scope) Tokens(ctx context.Context) ([]protocol.Token, error) {
	if err := s.authorizeTokens(ctx); err != nil {
		return nil, err
	}
	return query(ctx, s, func(v view) ([]protocol.Token, error) {
		tokens := []protocol.Token{}
		v.Scan(fsm.Prefix(rows.Tokens), func(key string, row fsm.Row) bool {
			var token rows.Token
			v.Decode(key, row, &token)
			if s.manages(token.Token) {
				tokens = append(tokens, token.Token)
			}
			return true
		})
		slices.SortStableFunc(tokens, func(a, b protocol.Token) int { return a.CreatedAt.Compare(b.CreatedAt) })
		return tokens, nil
	})
}

// RevokeToken ends a token on every node, with its streams and sockets.
func (s *Scope) RevokeToken(ctx context.Context, id string) (protocol.Token, error) {
	var token rows.Token
	if err := s.authorizeTokens(ctx); err != nil {
		return token.Token, err
	}
	// Someone may paste the whole token for its ID, so no answer repeats it.
	missing := protocol.Errorf(protocol.NotFound, "there is no token with that ID; it is the 12 hex digits after wrk_")
	if len(id) != hex.EncodedLen(tokenIDBytes) {
		return token.Token, s.refuse(ctx, missing)
	}
	_, err := s.transact(ctx, func(tx *rows.Tx) error {
		if tx.Load(rows.Tokens+id, &token) == 0 || !s.manages(token.Token) {
			token = rows.Token{}
			return missing
		}
		tx.Delete(rows.Tokens + id)
		s.audit(tx, eventlog.Revoked, eventlog.Act{Token: &token.Token})
		return nil
	})
	return token.Token, err
}

func randomBytes(size int) []byte {
	random := make([]byte, size)
	_, _ = rand.Read(random) // it never fails
	return random
}

// stamp is the time, as it is stored.
func stamp() time.Time { return wall.Now().UTC().Truncate(time.Millisecond) }
