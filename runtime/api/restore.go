package api

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/backup"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// restorePatience is how long one command of a restore waits out the lack of a quorum.
	restorePatience = backup.StagedLife / 2
	// settleTime bounds the waits of a restore whose outcome is already known.
	settleTime = 10 * time.Second
)

// Restore replaces the state of a cluster that has no agents with a backup's, and keeps its members.
//
// The backup is spooled to disk and verified whole. Its packs are then staged in the log, where no client can see
// them, and one command swaps them in. So whatever dies meanwhile, the cluster has all of the backup or none of it.
func (s *Scope) Restore(ctx context.Context, from io.Reader) error {
	if err := s.authorizeOperator(ctx); err != nil {
		return err
	}
	if err := s.restorable(ctx); err != nil {
		return err
	}
	return s.svc.public(ctx, s.restore(ctx, from))
}

// restorable says why the caller cannot restore now, if there is a reason.
func (s *Scope) restorable(ctx context.Context) error {
	_, err := query(ctx, s, func(v view) (_ struct{}, refusal error) {
		v.Scan(fsm.Prefix(rows.Agents), func(key string, _ fsm.Row) bool {
			refusal = protocol.Errorf(protocol.Conflict,
				"this cluster has agents, such as %q; restore into a new cluster, or forget them all first",
				key[len(rows.Agents):])
			return false
		})
		return struct{}{}, cmp.Or(refusal, s.svc.checkDiskSpace())
	})
	return err
}

func (s *Scope) restore(ctx context.Context, from io.Reader) error {
	file, err := os.CreateTemp(s.svc.node.Dir(), "restore-*")
	if err != nil {
		return fmt.Errorf("spool the backup: %w", err)
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil { // the space is freed when it closes, however the process ends
		return fmt.Errorf("spool the backup: %w", err)
	}
	contents, err := backup.Verify(bufio.NewReaderSize(&spool{ctx: ctx, svc: s.svc, from: from, file: file}, 1<<20),
		s.svc.keys)
	if errors.Is(err, backup.ErrInvalid) {
		return protocol.Errorf(protocol.InvalidRequest, "%v", err)
	} else if err != nil {
		return err
	}
	if err := s.requireLevel(ctx, contents.Level, "this backup"); err != nil {
		return err
	}
	if contents.Unreadable > 0 {
		s.svc.log.Warn("the backup has secrets whose key is not in WARDRIK_KEY: add that key, or set them again",
			"secrets", contents.Unreadable)
	}

	r := &restoration{Scope: s}
	defer r.tidy(ctx)
	if err := r.stage(ctx, io.NewSectionReader(file, 0, 1<<62)); err != nil {
		return err
	}
	return r.swap(ctx, contents)
}

// spool copies what is read through it to a file, for as long as the disk has room.
type spool struct {
	ctx  context.Context
	svc  *Service
	from io.Reader
	file *os.File
}

func (s *spool) Read(p []byte) (int, error) {
	if err := cmp.Or(s.ctx.Err(), s.svc.checkDiskSpace()); err != nil {
		return 0, err
	}
	n, err := s.from.Read(p)
	if _, err := s.file.Write(p[:n]); err != nil {
		return 0, fmt.Errorf("spool the backup: %w", err)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = protocol.Errorf(protocol.InvalidRequest, "the backup could not be read to its end: %v", err)
	}
	return n, err
}

// A restoration is one attempt. A later one takes its place, and its commands are then refused.
type restoration struct {
	*Scope
	claim fsm.Position // the revision of rows.Restoring, while there may be packs to remove
}

func (r *restoration) stage(ctx context.Context, verified io.Reader) error {
	reader, err := backup.NewReader(verified, r.svc.keys)
	if err != nil {
		return err
	}
	r.claim, err = r.commit(ctx, func(tx *rows.Tx) {
		tx.DeletePrefix(rows.Restoring)
		tx.Put(rows.Restoring, nil)
		tx.Save(rows.RestoreProgress, r.svc.store.Now())
	})
	if err != nil {
		return err
	}
	var count uint64
	return reader.Packs(func(pack []byte) error {
		if err := r.svc.checkDiskSpace(); err != nil {
			return err
		}
		count++
		_, err := r.commit(ctx, func(tx *rows.Tx) {
			tx.Put(rows.StagedPack(count), pack)
			tx.Save(rows.RestoreProgress, r.svc.store.Now())
		})
		return err
	})
}

func (r *restoration) swap(ctx context.Context, contents backup.Contents) error {
	if r.expired() { // an upload may take any time
		return conversation.Revoked()
	}
	now := r.svc.store.Now().UTC()
	if now.Before(contents.Taken) { // the lost cluster's clocks ran ahead of these
		now = contents.Taken
	}
	position, err := r.commit(ctx, func(tx *rows.Tx) {
		tx.BeginEra(contents.Position, fsm.Replacement{
			Staged: rows.Staged, Keep: cluster.KeyPrefix, Vacant: rows.Agents,
		})
		cluster.ResetMembers(&tx.Command)
		tx.Save(rows.Origin, rows.Lineage{Cluster: cmp.Or(contents.Lineage.Cluster, contents.Cluster), Rewound: now})
		if contents.Settings != nil {
			// Settings are cached by revision, and two clusters can have given the same one to different documents.
			tx.Put(rows.Settings, contents.Settings)
		}
		r.audit(tx, eventlog.Restored, eventlog.Act{})
	})
	if err != nil {
		return err
	}
	r.claim = 0
	r.svc.log.Info("restored a backup", "taken", contents.Taken, "agents", contents.Agents, "era", position.Era())

	// It is done, whatever comes of these waits. They spare the caller's next request a node that is not ready.
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	if r.svc.node.Await(ctx, position) == nil {
		_, _, _ = r.svc.node.Incarnation(ctx)
	}
	return nil
}

// commit takes one step of the restore. A conflict ends the restore, since no step can be built any other way.
func (r *restoration) commit(ctx context.Context, write func(tx *rows.Tx)) (fsm.Position, error) {
	return store.Commit(ctx, store.WithRetry(r.svc.node, outlastElection), store.Transaction{
		Guards: []store.Guard{{Check: r.token, Err: conversation.Revoked()}},
		Build: func(tx *rows.Tx) error {
			if r.claim != 0 {
				tx.Require(rows.Restoring, r.claim)
			}
			write(tx)
			return nil
		},
		OnConflict: func() error {
			if err := r.restorable(ctx); err != nil {
				return err
			}
			return protocol.Errorf(protocol.Conflict, "another restore has taken this one's place")
		},
	})
}

// outlastElection waits a while for a quorum, so that an election does not cost the whole upload.
func outlastElection(ctx context.Context, try func() error) error {
	if err := try(); !errors.Is(err, cluster.ErrNoQuorum) {
		return err
	}
	patient, cancel := context.WithTimeout(ctx, restorePatience)
	defer cancel()
	return store.UntilQuorum(patient, try)
}

// tidy removes the packs of an attempt that failed. What it cannot, the scheduler will.
func (r *restoration) tidy(ctx context.Context) {
	if r.claim == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTime)
	defer cancel()
	var cmd fsm.Command
	cmd.Require(rows.Restoring, r.claim)
	cmd.DeletePrefix(rows.Restoring)
	_, _ = r.svc.node.Commit(ctx, &cmd)
}
