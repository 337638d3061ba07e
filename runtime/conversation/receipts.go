package conversation

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// messageFilter is a Bloom filter of the messages that have receipts, which spares most new ones a read.
type messageFilter struct {
	// complete means that the conversation had no message when its actor began. Otherwise any may have a receipt.
	complete bool
	bits     [8]uint64
}

var filterSeed = maphash.MakeSeed()

// place returns a word of the filter, and two bits in it.
func (f *messageFilter) place(message string) (word *uint64, bits uint64) {
	hash := maphash.String(filterSeed, message)
	return &f.bits[hash%8], 1<<(hash>>8%64) | 1<<(hash>>16%64)
}

func (f *messageFilter) add(message string) {
	word, bits := f.place(message)
	*word |= bits
}

func (f *messageFilter) mayHave(message string) bool {
	word, bits := f.place(message)
	return !f.complete || *word&bits == bits
}

func (s *step) saveReceipt(events []turn.Event) {
	for i, event := range events {
		if s.receipt != nil && event.Type == protocol.EventMessageCreated {
			s.receipt.Number, s.receipt.Run = s.c.head.Admitted, event.Run
			s.receipt.Ordinal, s.receipt.At = uint32(i), s.now
			s.c.received.add(event.Data.Message.ID)
			s.Save(s.c.id.Receipt(event.Data.Message.ID), s.receipt)
		}
	}
}

// freshReceipt is a message whose receipt the replica may not have yet.
type freshReceipt struct {
	message  string
	position fsm.Position
}

// loadReceipt adds no check, which every replica would have to look up: the head's covers the conversation's rows.
func (s *step) loadReceipt(message string, receipt *rows.Receipt) fsm.Position {
	c := s.c
	applied := c.host.store.Applied()
	c.freshReceipts = slices.DeleteFunc(c.freshReceipts, func(f freshReceipt) bool { return f.position <= applied })
	if !c.received.mayHave(message) {
		return 0
	}
	if slices.ContainsFunc(c.freshReceipts, func(f freshReceipt) bool { return f.message == message }) {
		s.Fail(c.awaitOwnWrites(s.request))
	}
	r := rows.NewReader(c.host.store)
	defer func() { s.Fail(r.Err()) }()
	return r.Load(c.id.Receipt(message), receipt)
}

func digestOf(message *turn.Message) string {
	hash := sha256.New()
	for _, text := range message.Texts {
		hash.Write(append(binary.AppendUvarint(nil, uint64(len(text))), text...))
	}
	for _, a := range message.Attachments {
		fmt.Fprintf(hash, "%d %q %s %s", a.Index, a.Name, a.MIMEType, a.Digest)
	}
	if message.Output != nil {
		output, _ := json.Marshal(message.Output) // it was checked, and this takes its spaces out
		hash.Write(output)
	}
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:15])
}
