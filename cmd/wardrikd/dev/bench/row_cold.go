package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/bucket/buckettest"
)

const (
	coldTimes = 10
	// Each conversation has storyTurns turns of storyBytes each way, which do not repeat.
	storyTurns, storyBytes = 10, 16 << 10
	// quietTime is how long a size must stand before it counts. It is several of the leader's passes.
	quietTime = 5 * time.Second
)

// footprint is what some history costs a cluster's nodes.
type footprint struct {
	disk, joinedDisk int64
	join             time.Duration
}

// cold compares a cluster that has some history with one that also has ten times as much in a bucket.
func cold(ctx context.Context, b *bench) error {
	store := buckettest.NewFake()
	defer store.Close()
	agents := b.count(60)
	without, err := b.footprintWith(ctx, store, agents, 0)
	if err != nil {
		return err
	}
	with, err := b.footprintWith(ctx, store, agents, coldTimes*agents)
	if err != nil {
		return err
	}
	const target = "at most 1.5×"
	compare := func(of, to int64) string {
		return fmt.Sprintf("%s against %s: %s", mebibytes(of), mebibytes(to), ratio(of, to))
	}
	b.print(line{what: "History in the bucket", value: mebibytes(store.Size())})
	b.print(line{what: "A node's disk, with it and without", value: compare(with.disk, without.disk), target: target})
	b.print(line{what: "A new node's disk", value: compare(with.joinedDisk, without.joinedDisk), target: target})
	b.print(line{
		what: "A new node's time to join", target: target,
		value: fmt.Sprintf("%s against %s: %s", span(with.join), span(without.join), ratio(with.join, without.join)),
	})
	return nil
}

func (b *bench) footprintWith(ctx context.Context, store *buckettest.Fake, hot, cold int) (f footprint, err error) {
	r, err := b.start(ctx, 3)
	if err != nil {
		return f, err
	}
	defer r.close()
	if cold > 0 {
		if err := r.moveToBucket(ctx, store, cold); err != nil {
			return f, err
		}
	}
	if err := r.tellStories(ctx, hot); err != nil {
		return f, err
	}
	if f.disk, err = settled(ctx, func() int64 { return diskOf(r.Nodes[0]) }); err != nil {
		return f, err
	}
	joiner, err := r.Add("n4")
	if err != nil {
		return f, err
	}
	began := time.Now()
	if err := joiner.Start(); err != nil {
		return f, err
	}
	if err := joiner.AwaitReady(ctx); err != nil {
		return f, err
	}
	f.join = time.Since(began)
	f.joinedDisk, err = settled(ctx, func() int64 { return diskOf(joiner) })
	return f, err
}

// moveToBucket makes history that goes cold at once. What comes after it stays on the nodes.
func (r *rig) moveToBucket(ctx context.Context, store *buckettest.Fake, agents int) error {
	coolAfter := func(days float64) error {
		_, err := r.admin.PutSettings(ctx, protocol.Settings{ObjectStore: &protocol.ObjectStore{
			Endpoint: store.URL, Bucket: buckettest.Bucket, Region: buckettest.Region,
			AccessKey: buckettest.AccessKey, SecretKey: "${S3}", ColdAfterDays: &days,
		}}, "")
		return err
	}
	if err := cmp.Or(r.admin.PutSecret(ctx, "", "S3", buckettest.SecretKey), coolAfter(0)); err != nil {
		return err
	}
	if err := r.tellStories(ctx, agents); err != nil {
		return err
	}
	size, err := settled(ctx, store.Size)
	if said := int64(agents * storyTurns * storyBytes); err == nil && size < 4*said { // as events and as history
		err = fmt.Errorf("the bucket has only %d bytes, though %d were said each way", size, said)
	}
	return cmp.Or(err, coolAfter(1))
}

// tellStories gives new agents a history each, and puts them to sleep.
func (r *rig) tellStories(ctx context.Context, agents int) error {
	group := newGroup()
	return r.each(ctx, agents, func(c *conn, i int) error {
		agent, words := agentPath(group, i), make([]byte, storyBytes/2)
		err := long.define(c, agent)
		for n := 1; n <= storyTurns && err == nil; n++ {
			rand.Read(words)
			err = work{content: hex.EncodeToString(words) + answer}.turn(c, agent, n)
		}
		if err == nil {
			_, err = c.do("POST", agent+"/stop", "")
		}
		return err
	})
}

// settled returns a size once it has stood for quietTime.
func settled(ctx context.Context, measure func() int64) (size int64, err error) {
	const noise = 64 << 10
	since := time.Now()
	err = await(ctx, "a size to settle", func() (bool, error) {
		if now := measure(); max(now-size, size-now) > noise {
			size, since = now, time.Now()
		}
		return time.Since(since) > quietTime, nil
	})
	return size, err
}

// diskOf passes over a file that goes while it looks.
func diskOf(n *loopback.Node) (size int64) {
	_ = filepath.Walk(n.Data, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}
