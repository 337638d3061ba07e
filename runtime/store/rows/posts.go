package rows

import (
	"crypto/sha256"
	"fmt"
	"math"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// Posts has the posts that their receivers have not taken yet.
const Posts Queue = "post"

// postGrace is how long a post's sender has to deliver it, before the leader tries.
const postGrace = time.Second

// Post is an input that waits in its receiver's mailbox.
type Post struct {
	turn.Post
	// Queued is its time in the index.
	Queued time.Time `json:"queued"`
}

// Address is how the state machine names the conversation.
func (c Conversation) Address() turn.Address {
	return turn.Address{Target: c.Target(), Generation: c.Agent.Generation}
}

// At is the conversation at an address.
func At(address turn.Address) Conversation {
	return Agent{ID: address.Target.Agent, Generation: address.Generation}.Conversation(address.Target.Conversation)
}

// Mailbox holds a Post. With no name it is the prefix of them all, which sort in order for each sender.
// It is apart from the conversation's other rows, so that forgetting those loses no post that its sender counts on.
func (c Conversation) Mailbox(name string) string {
	return c.Agent.Prefix() + "i" + c.Name + "\x00" + name
}

// PostDue is a post's key in the index.
func (c Conversation) PostDue(name string, post Post) string {
	return Posts.At(post.Queued, c.Key()+"\x00"+name)
}

// postName has no zero byte. after is the revision of the sender's head before the step that posts.
func postName(from Conversation, after fsm.Position, rest string) string {
	sender := sha256.Sum256([]byte(from.Key()))
	return fmt.Sprintf("%x%016x%s", sender[:12], uint64(after), rest)
}

// Post sends what one step posts. after is the revision of its sender's head before it.
func (tx *Tx) Post(from Conversation, after fsm.Position, now time.Time, posts []turn.Post) {
	for i, post := range posts {
		// The command's ID tells apart the steps that leave the head as it is.
		tx.post(postName(from, after, fmt.Sprintf("%x%04x", tx.ID[:], i)), Post{Post: post, Queued: now.Add(postGrace)})
	}
}

// post sends nothing to an agent that has been forgotten, whose rows may have been swept already.
func (tx *Tx) post(name string, post Post) {
	if to := At(post.To); tx.Exists(to.Agent) {
		tx.Save(to.Mailbox(name), post)
		tx.Put(to.PostDue(name, post), nil)
	}
}

// TakePost removes a post from a mailbox. The check on its row lets only one command do so.
func (tx *Tx) TakePost(c Conversation, name string) (post Post, found bool) {
	if tx.Load(c.Mailbox(name), &post) == 0 {
		return post, false
	}
	tx.Delete(c.Mailbox(name))
	tx.Delete(c.PostDue(name, post))
	return post, true
}

// farewell is a post that is sent for a conversation if its agent is forgotten.
type farewell struct {
	From string    `json:"from,omitempty"`
	Post turn.Post `json:"post"`
}

// farewells starts the agent's farewells, each under a name that no other agent uses.
func (a Agent) farewells() string { return a.Prefix() + "b" }

// SendFarewells posts and removes up to limit of a forgotten agent's farewells, and returns their number.
// Each comes after all else that its conversation posted.
func (tx *Tx) SendFarewells(a Agent, now time.Time, limit int) (sent int) {
	tx.Scan(fsm.Prefix(a.farewells()), func(key string, row fsm.Row) bool {
		if sent == limit {
			return false
		}
		var last farewell
		damaged := tx.Tolerate(func(r *Reader) { r.Decode(key, row, &last) })
		tx.Require(key, row.Revision)
		tx.Delete(key)
		if !damaged {
			name := postName(a.Conversation(last.From), math.MaxUint64, key[len(a.farewells()):])
			tx.post(name, Post{Post: last.Post, Queued: now})
		}
		sent++
		return true
	})
	return sent
}
