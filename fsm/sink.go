package fsm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

var errSinkEnded = errors.New("the snapshot is already finished or cancelled")

// sink builds one snapshot under a temporary name. Either Persist puts a checkpoint in it, or Raft writes the
// leader's stream to it. Raft uses a sink from one goroutine.
type sink struct {
	snapshots *snapshotStore
	temp      directory
	meta      snapshotMeta
	filled    bool // by Persist

	stream   *io.PipeWriter // to the goroutine that unpacks what is written
	unpacked chan error     // that goroutine's last word

	ended bool
	err   error // what Close answers, once ended
}

func (k *sink) ID() string { return k.meta.Raft.ID }

func (k *sink) checkpoint() directory { return k.temp.sub(checkpointDir) }

func (k *sink) Write(p []byte) (int, error) {
	if k.ended || k.filled {
		return 0, errSinkEnded
	}
	if k.stream == nil {
		k.startUnpacking()
	}
	return k.stream.Write(p)
}

func (k *sink) startUnpacking() {
	r, w := io.Pipe()
	k.stream, k.unpacked = w, make(chan error, 1)
	go func() {
		var err error
		k.meta.Position, err = k.snapshots.store.receive(r, k.checkpoint())
		r.CloseWithError(err)
		k.unpacked <- err
	}()
}

// awaitContents ends the stream, if there is one, and reports whether the checkpoint is whole.
func (k *sink) awaitContents() error {
	switch {
	case k.stream != nil:
		k.stream.Close()
		return <-k.unpacked
	case !k.filled:
		return errors.New("it is empty")
	}
	return nil
}

// Close makes the snapshot durable, after which Raft may cut its log. A second call repeats the first's answer.
func (k *sink) Close() error {
	if !k.ended {
		k.ended = true
		if err := k.commit(); err != nil {
			k.snapshots.store.discard(k.temp)
			k.err = fmt.Errorf("finish snapshot: %w", err)
		}
	}
	return k.err
}

func (k *sink) Cancel() error {
	if !k.ended {
		k.ended, k.err = true, errSinkEnded
		_ = k.awaitContents() // only so that nothing is still writing
		k.snapshots.store.discard(k.temp)
	}
	return nil
}

func (k *sink) commit() error {
	if err := cmp.Or(k.awaitContents(), k.snapshots.store.health()); err != nil {
		return err
	}
	if err := k.writeMeta(); err != nil {
		return err
	}
	home := k.snapshots.dir
	if err := home.fs.Rename(k.temp.path, home.join(k.ID())); err != nil {
		return err
	}
	if err := home.sync(); err != nil {
		return err
	}
	k.snapshots.add(k.meta)
	return nil
}

func (k *sink) writeMeta() error {
	stream, err := newStreamReader(k.checkpoint(), k.meta.Position)
	if err != nil {
		return err
	}
	k.meta.Raft.Size = stream.size
	k.meta.Checksum, err = k.meta.sum(k.checkpoint())
	if err != nil {
		return err
	}
	meta, err := json.Marshal(k.meta)
	if err != nil {
		return err
	}
	if err := k.temp.writeFile(metaFile, bytes.NewReader(meta)); err != nil {
		return err
	}
	return k.temp.sync()
}
