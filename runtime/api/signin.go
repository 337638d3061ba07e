package api

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Authorization returns where to sign in for a call that waits on it. Whoever has
// the link chooses the account that the sender will act with, so only they and root get it.
func (s *Scope) Authorization(
	ctx context.Context, target protocol.Target, interrupt string,
) (protocol.Authorization, error) {
	target, err := s.askerOf(ctx, target, interrupt)
	if err != nil {
		return protocol.Authorization{}, err
	}
	connected := false
	account, err := queryAgent(ctx, s, target, func(v view, c rows.Conversation) (account oauth.Account, _ error) {
		head := v.Head(c)
		question, waiting := head.Waiting(interrupt)
		switch {
		case !waiting:
			return account, protocol.Errorf(protocol.NotFound, "interrupt %.80q is not waiting", interrupt)
		case question.Reason != protocol.NeedsSignIn:
			return account, protocol.Errorf(protocol.Conflict, "interrupt %q waits for a decision, not for a sign-in",
				interrupt)
		case head.Run.Account() != s.grant.Account() && !s.grant.IsRoot():
			return account, protocol.Errorf(protocol.Forbidden,
				"this sign-in is for %s; only they or a root token get its link", head.Run.Sender)
		}
		account = oauth.Account{Principal: head.Run.Account(), Provider: question.Provider}
		connected = s.svc.signIns.Connected(v.Reader, account)
		return account, nil
	})
	switch {
	case err != nil:
		return protocol.Authorization{}, err
	case !connected:
		return s.beginSignIn(ctx, account)
	}
	// A grant can count again with no sign-in to announce it: when a provider's old Settings, or a key, are put back.
	_, err = s.transact(ctx, func(tx *rows.Tx) error {
		tx.Put(rows.SignedIn.At(wall.Now(), account.Principal), nil)
		return nil
	})
	return protocol.Authorization{}, cmp.Or[error](err,
		protocol.Errorf(protocol.Conflict, "%s has signed in, and the call is about to resume",
			access.PrincipalOf(account.Principal)))
}

// Connections says, for each provider, whether the caller is signed in there.
func (s *Scope) Connections(ctx context.Context) ([]protocol.Connection, error) {
	return query(ctx, s, func(v view) (connections []protocol.Connection, _ error) {
		for _, provider := range s.svc.signIns.Providers(v.Reader, s.grant.Account()) {
			connections = append(connections, s.connection(v, provider))
		}
		return connections, nil
	})
}

// Connect gives the link at which the caller signs in to a provider, unless they are signed in.
func (s *Scope) Connect(ctx context.Context, provider string) (protocol.Connection, error) {
	connection, err := query(ctx, s, func(v view) (protocol.Connection, error) {
		return s.connection(v, provider), nil
	})
	if err != nil || connection.Connected {
		return connection, err
	}
	if err := s.authorizeSignInChange(ctx); err != nil {
		return connection, err
	}
	link, err := s.beginSignIn(ctx, s.account(provider))
	if err == nil {
		connection.Authorization = &link
	}
	return connection, err
}

// Disconnect forgets the caller's grant from a provider, and withdraws their link.
func (s *Scope) Disconnect(ctx context.Context, provider string) (protocol.Connection, error) {
	if err := s.authorizeSignInChange(ctx); err != nil {
		return protocol.Connection{}, err
	}
	_, err := s.transact(ctx, func(tx *rows.Tx) error {
		was, err := s.svc.signIns.Disconnect(tx, s.account(provider))
		if was {
			s.audit(tx, eventlog.Disconnected, eventlog.Act{Provider: provider})
		}
		return err
	})
	return protocol.Connection{Provider: provider}, err
}

// authorizeSignInChange lets a person's token change her sign-ins. The deployment's are shared by every token that was
// made with no principal, so those take a token that reaches the deployment, and does more than read or serve tools.
func (s *Scope) authorizeSignInChange(ctx context.Context) error {
	acts := s.grant.Has(protocol.Messenger) || s.grant.Has(protocol.Approver) || s.grant.Has(protocol.Definer)
	if s.grant.Principal != protocol.Deployment || acts && s.grant.Reaches(protocol.Deployment) {
		return nil
	}
	return s.refuse(ctx, protocol.Errorf(protocol.Forbidden, "changing the deployment's sign-ins needs a role other "+
		"than reader and worker, on the resource deployment; or use a token with a principal of its own"))
}

func (s *Scope) account(provider string) oauth.Account {
	return oauth.Account{Principal: s.grant.Account(), Provider: provider}
}

func (s *Scope) connection(v view, provider string) protocol.Connection {
	return protocol.Connection{Provider: provider, Connected: s.svc.signIns.Connected(v.Reader, s.account(provider))}
}

func (s *Scope) beginSignIn(ctx context.Context, account oauth.Account) (protocol.Authorization, error) {
	if account.Principal == "" {
		return protocol.Authorization{}, protocol.Errorf(protocol.Forbidden,
			"the caller has no principal, whose sign-in this could be")
	}
	if err := s.svc.checkDiskSpace(); err != nil {
		return protocol.Authorization{}, err
	}
	link, err := s.svc.signIns.Begin(ctx, account)
	return link, s.svc.public(ctx, err)
}

// StartPage is what a browser flow's link shows. The link is the only proof that the pages ask for.
func (svc *Service) StartPage(ctx context.Context, id, browser string) (oauth.Page, error) {
	page, err := svc.signIns.Start(ctx, id, browser)
	return page, svc.public(ctx, err)
}

// CallbackPage ends a browser flow.
func (svc *Service) CallbackPage(ctx context.Context, query url.Values, browser string) (oauth.Page, error) {
	page, err := svc.signIns.Callback(ctx, query, browser)
	return page, svc.public(ctx, err)
}

// DevicePage is what a device flow's link shows.
func (svc *Service) DevicePage(ctx context.Context, id string) (oauth.Page, error) {
	page, err := svc.signIns.Device(ctx, id)
	return page, svc.public(ctx, err)
}

// ClientDocument describes the cluster to an issuer that knows clients by their URLs.
func (svc *Service) ClientDocument(ctx context.Context) (oauth.ClientMetadata, error) {
	document, err := svc.signIns.ClientDocument(rows.NewReader(svc.store))
	return document, svc.public(ctx, err)
}

// PagesAreSecure reports whether Settings has the pages under https, whatever a proxy in between speaks.
func (svc *Service) PagesAreSecure() bool {
	return strings.HasPrefix(strings.ToLower(svc.settings.OAuth(rows.NewReader(svc.store)).Page), "https://")
}
