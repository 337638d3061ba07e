package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"path"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// Member is a part of an agent in an archive.
type Member struct {
	// Name is its whole path.
	Name string
	Size int
	// Target is its agent and, if InConversation, its conversation.
	protocol.Target
	InConversation bool
	Kind           Kind
	// Rest is a file's path or an attachment's digest.
	Rest string

	from io.Reader
}

// Bytes reads the member. Call it at most once.
func (m Member) Bytes() ([]byte, error) {
	data := make([]byte, m.Size)
	_, err := io.ReadFull(m.from, data)
	return data, err
}

// Each decodes the values of a member that holds JSON.
func Each[T any](m Member, visit func(T) error) error {
	for decoder := json.NewDecoder(m.from); ; {
		var value T
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return m.Refuse(err)
		}
		if err := visit(value); err != nil {
			return err
		}
	}
}

// Refuse says what is wrong with a member.
func (m Member) Refuse(why any) error { return invalid("%.300q: %v", m.Name, why) }

// Read visits the members of an archive's agents, and refuses one of more than limit bytes. Nothing that it visits can
// be trusted until it has returned nil. After visit refuses a member it reads on, as damage is the likelier cause.
func Read(from io.Reader, limit int64, visit func(Member) error) error {
	sum, limited := sha256.New(), &io.LimitedReader{R: from, N: limit}
	members := tar.NewReader(io.TeeReader(limited, sum))
	broken := func(err error) error {
		switch {
		case limited.N == 0:
			return TooLarge(limit)
		case errors.Is(err, tar.ErrHeader):
			return altered()
		}
		return invalid("is cut short (%v); export it again", err)
	}
	if err := readManifest(members); err != nil {
		return err
	}
	var refusal error
	var unpacked int64
	for {
		header, err := members.Next()
		switch {
		case err != nil:
			return broken(err)
		case unpacked > limit-limited.N: // tar fills in a sparse file's holes, which the limit would not count
			return invalid("holds a sparse file, which no export has; export it again")
		case header.Name == checksumName:
			want := append(checksumLine(sum), make([]byte, uncheckedBytes)...)[:uncheckedBytes]
			end, err := io.ReadAll(io.LimitReader(limited, uncheckedBytes+1))
			if err == nil && len(end) < uncheckedBytes {
				err = io.ErrUnexpectedEOF
			}
			if err != nil {
				return broken(err)
			}
			if !bytes.Equal(end, want) {
				return altered()
			}
			return refusal
		case header.Size > maxMemberBytes:
			return invalid("%.300q is %d bytes, and the limit for a member is %d MB", header.Name, header.Size,
				maxMemberBytes>>20)
		}
		unpacked += header.Size
		if member, ofAgent := parseName(header.Name); ofAgent && refusal == nil {
			member.Size, member.from = int(header.Size), members
			refusal = visit(member)
		}
		if kind := protocol.TypeOf(refusal); kind != "" && kind != protocol.InvalidRequest {
			return refusal // it is not about what the archive holds
		}
	}
}

// Verify checks that an archive is whole.
func Verify(from io.Reader, limit int64) error {
	return Read(from, limit, func(Member) error { return nil })
}

func readManifest(members *tar.Reader) error {
	const manifestBytes = 64 << 10
	var manifest Manifest
	header, err := members.Next()
	if err == nil && header.Name == manifestName {
		err = json.NewDecoder(io.LimitReader(members, manifestBytes)).Decode(&manifest)
	}
	switch {
	case err != nil || manifest.Format != format:
		return invalid("does not begin as an export does: it is another kind of file, or is compressed, " +
			"altered or cut short")
	case manifest.Version != version:
		return invalid("has format version %d, and this release reads version %d; import it into a later release",
			manifest.Version, version)
	}
	return nil
}

// parseName reports false for a member that is outside every agent's folder.
func parseName(name string) (m Member, ofAgent bool) {
	m.Name = name
	rest, ofAgent := strings.CutPrefix(name, "agents/")
	segment := func() string {
		var escaped string
		escaped, rest, _ = strings.Cut(rest, "/")
		plain, _ := url.PathUnescape(escaped) // one that is not well formed names nothing
		return plain
	}
	m.Agent = protocol.AgentID(segment())
	if strings.HasPrefix(rest, "main/") || strings.HasPrefix(rest, "conversations/") {
		m.InConversation = true
		if segment() != "main" {
			m.Conversation = segment()
		}
	}
	if folder, within, found := strings.Cut(rest, "/"); found {
		m.Kind, m.Rest = Kind(folder+"/"), within
	} else {
		m.Kind = Kind(strings.TrimRight(strings.TrimSuffix(rest, path.Ext(rest)), "-0123456789"))
	}
	return m, ofAgent
}

// TooLarge refuses an archive for its size.
func TooLarge(limit int64) error { return invalid("is larger than the limit of %d MB", limit>>20) }

func altered() error {
	return invalid("does not match its checksum, so it was altered after it was made; export it again")
}

func invalid(format string, args ...any) error {
	return protocol.Errorf(protocol.InvalidRequest, "archive: "+format, args...)
}
