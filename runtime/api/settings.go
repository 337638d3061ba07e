package api

import (
	"context"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const maxSecretBytes = 64 << 10

// Settings returns the document, and a version to give to PutSettings.
func (s *Scope) Settings(ctx context.Context) (document protocol.Settings, version string, err error) {
	if err := s.authorizeOperator(ctx); err != nil {
		return document, "", err
	}
	version, err = query(ctx, s, func(v view) (string, error) {
		return versionOf(v.Load(rows.Settings, &document)), nil
	})
	return document, version, err
}

// PutSettings replaces the document whole, or not at all. Unless ifVersion is empty, the document must still be at it.
func (s *Scope) PutSettings(
	ctx context.Context, document protocol.Settings, ifVersion string,
) (version string, err error) {
	if err := s.authorizeOperator(ctx); err != nil {
		return "", err
	}
	if err := settings.Check(document).Err(); err != nil {
		return "", err
	}
	if err := s.requireFieldLevels(ctx, document, settings.Uses(document)...); err != nil {
		return "", err
	}
	encoded, err := encodeDocument("settings", document)
	if err != nil {
		return "", err
	}
	position, err := s.transact(ctx, func(tx *rows.Tx) error {
		if ifVersion != "" && ifVersion != versionOf(tx.Get(rows.Settings).Revision) {
			return protocol.Errorf(protocol.Conflict, "Settings have changed since that version; read them again")
		}
		if err := s.svc.checkBucketKept(tx, document); err != nil {
			return err
		}
		s.replace(tx, rows.Settings, rows.SettingsHistory(), encoded)
		s.audit(tx, eventlog.ChangedSettings, eventlog.Act{})
		return nil
	})
	return versionOf(position), err
}

func versionOf(revision fsm.Position) string { return strconv.FormatUint(uint64(revision), 16) }

// PutSecret seals a value under an owner: the deployment if that is empty.
func (s *Scope) PutSecret(ctx context.Context, owner, name, value string) error {
	if value == "" || len(value) > maxSecretBytes {
		return protocol.Errorf(protocol.InvalidRequest, "value: must be 1 to %d bytes", maxSecretBytes)
	}
	return s.changeSecret(ctx, owner, name, eventlog.SetSecret, func(tx *rows.Tx, key string) {
		tx.PutSealed(s.svc.secrets.Vault, key, []byte(value))
	})
}

// DeleteSecret removes a secret. One that is not there is already as asked.
func (s *Scope) DeleteSecret(ctx context.Context, owner, name string) error {
	return s.changeSecret(ctx, owner, name, eventlog.DeletedSecret, func(tx *rows.Tx, key string) {
		tx.Delete(key)
	})
}

func (s *Scope) changeSecret(
	ctx context.Context, owner, name string, kind protocol.EventType, write func(*rows.Tx, string),
) error {
	owner, err := secretOwner(owner)
	if err != nil {
		return err
	}
	if !settings.ValidSecretName(name) {
		return protocol.Errorf(protocol.InvalidRequest,
			`name: must be 1 to 128 letters, digits, "_", "." and "-", such as OPENAI_API_KEY`)
	}
	if err := s.authorizeOn(ctx, protocol.Owner, secretResource(owner, name)); err != nil {
		return err
	}
	_, err = s.transact(ctx, func(tx *rows.Tx) error {
		s.audit(tx, kind, eventlog.Act{Secret: &protocol.Named{Name: name}, Owner: owner})
		write(tx, rows.Secret(owner, name))
		return nil
	})
	return err
}

// Secrets lists the names of an owner's secrets that the caller can reach.
func (s *Scope) Secrets(ctx context.Context, owner string) ([]protocol.Named, error) {
	owner, err := secretOwner(owner)
	if err != nil {
		return nil, err
	}
	if err := s.require(ctx, protocol.Owner); err != nil {
		return nil, err
	}
	return query(ctx, s, func(v view) ([]protocol.Named, error) {
		names, prefix := []protocol.Named{}, rows.Secret(owner, "")
		v.Scan(fsm.Prefix(prefix), func(key string, _ fsm.Row) bool {
			if name := strings.TrimPrefix(key, prefix); s.grant.Reaches(secretResource(owner, name)) {
				names = append(names, protocol.Named{Name: name})
			}
			return true
		})
		return names, nil
	})
}

func secretOwner(owner string) (string, error) {
	switch {
	case owner == "" || owner == protocol.Deployment:
		return protocol.Deployment, nil
	case protocol.AgentID(owner+"/x").Validate() != nil:
		return "", protocol.Errorf(protocol.InvalidRequest,
			"owner: must be deployment, an org such as acme, or a person such as acme/@maria")
	}
	return owner, nil
}

func secretResource(owner, name string) string { return owner + "/secret/" + name }
