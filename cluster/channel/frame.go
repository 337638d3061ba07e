package channel

import (
	"encoding/binary"
	"fmt"
	"io"
)

// MaxBody is the largest request or reply.
const MaxBody = 64 << 20

// MaxMethod is the longest name of a method.
const MaxMethod = 255

type frameKind byte

const (
	kindPulse   frameKind = iota + 1 // the sender is alive; the body is its state
	kindRequest                      // start a call
	kindCancel                       // the caller gave up
	kindReply                        // the handler's result
	kindFailure                      // the handler's error, as text
	kindRefusal                      // why the handler did not run, as text
	// From capability level 2:
	kindRequestParts // start a call whose caller takes parts
	kindPart         // a piece of the answer, ahead of the reply
)

// On the wire a frame is its kind, the lengths of its method and body, its call and its incarnation, and then
// the method and the body.
const headerSize = 1 + 1 + 4 + 8 + 8

type frame struct {
	kind        frameKind
	call        uint64
	incarnation uint64
	method      string
	body        []byte
}

func (f frame) appendTo(b []byte) []byte {
	b = append(b, byte(f.kind), byte(len(f.method)))
	b = binary.BigEndian.AppendUint32(b, uint32(len(f.body)))
	b = binary.BigEndian.AppendUint64(b, f.call)
	b = binary.BigEndian.AppendUint64(b, f.incarnation)
	return append(append(b, f.method...), f.body...)
}

func readFrame(r io.Reader, header *[headerSize]byte) (frame, error) {
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	method, body := int(header[1]), binary.BigEndian.Uint32(header[2:])
	if body > MaxBody {
		return frame{}, fmt.Errorf("a frame of %d bytes is over the limit", body)
	}
	rest := make([]byte, method+int(body))
	if _, err := io.ReadFull(r, rest); err != nil {
		return frame{}, err
	}
	return frame{
		kind:        frameKind(header[0]),
		call:        binary.BigEndian.Uint64(header[6:]),
		incarnation: binary.BigEndian.Uint64(header[14:]),
		method:      string(rest[:method]),
		body:        rest[method:],
	}, nil
}
