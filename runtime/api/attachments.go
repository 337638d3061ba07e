package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/media"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

// Attachment returns the bytes of a message's part n, counted from 0. In place of a message's ID it takes a tool
// call's, and then counts the attachments of its result.
func (s *Scope) Attachment(
	ctx context.Context, target protocol.Target, message string, n int,
) (protocol.Content, error) {
	return readChat(ctx, s, target, func(v view, c rows.Conversation) (protocol.Content, error) {
		var attached []model.Attachment
		v.Load(c.Attached(message), &attached)
		i := slices.IndexFunc(attached, func(a model.Attachment) bool { return a.Index == n })
		isToolResult := strings.HasPrefix(message, "call_")
		if i < 0 || isToolResult && s.asChatter(protocol.Reader) {
			return protocol.Content{}, protocol.Errorf(protocol.NotFound,
				"there is no message %.64q with an attachment as its part %d", message, n)
		}
		release, err := s.takeRoom(target.Agent, attached[i].Size)
		if err != nil {
			return protocol.Content{}, err
		}
		defer release()
		data, err := s.svc.blobs.Read(ctx, v.Reader, c.Attachment(attached[i].Digest))
		return protocol.Content{Data: data, MIMEType: attached[i].MIMEType, Name: attached[i].Name}, err
	})
}

// takeRoom counts stored bytes against the org's share of memory, before they are read.
func (s *Scope) takeRoom(agent protocol.AgentID, size int) (release func(), err error) {
	if size <= protocol.MaxFileBytes {
		return func() {}, nil
	}
	bodies, org := s.svc.admission.Bodies, OrgOf(s, agent)
	return func() { bodies.Release(org, int64(size)) }, bodies.Take(org, int64(size))
}

func isAttachment(part protocol.Part) bool {
	return part.Type == protocol.BlobPart || part.Type == protocol.FilePart
}

// askWithAttachments checks all of a message's attachments, then stores them, and then routes the message that keeps
// them. Whatever that did not keep is removed.
func (s *Scope) askWithAttachments(
	ctx context.Context, target protocol.Target, parts []protocol.Part, request conversation.Request,
) (none conversation.Response, err error) {
	if err := s.requireLevel(ctx, capability.Level2, "an attachment"); err != nil {
		return none, err
	}
	if slices.ContainsFunc(parts, func(part protocol.Part) bool { return part.Type == protocol.FilePart }) {
		if err := s.require(ctx, protocol.Reader); err != nil {
			return none, err
		}
	}
	gathered := gathering{Scope: s, message: request.Message}
	defer gathered.release()
	id, err := queryAgent(ctx, s, target, func(v view, c rows.Conversation) (rows.Conversation, error) {
		return c, gathered.addAll(ctx, v, c.Agent, parts)
	})
	if err != nil {
		return none, err
	}
	defer func() { s.svc.blobs.Discard(ctx, request.Blobs...) }()
	for i := range request.Message.Attachments {
		a := &request.Message.Attachments[i]
		request.Blobs, err = s.svc.blobs.StageAnother(ctx, request.Blobs, id.Attachment(a.Digest), a.Data)
		if err != nil {
			return none, s.svc.public(ctx, err)
		}
		a.Data = nil
	}
	gathered.release()
	return s.routeChat(ctx, target, request)
}

// gathering fills in a message from parts of which some are attachments.
type gathering struct {
	*Scope
	message *turn.Message
	bytes   int
	held    []func()
}

func (g *gathering) release() {
	for _, release := range g.held {
		release()
	}
	g.held = nil
}

func (g *gathering) addAll(ctx context.Context, v view, agent rows.Agent, parts []protocol.Part) error {
	g.message.Texts = []string{}
	for i, part := range parts {
		field := fmt.Sprintf("parts[%d]", i)
		var a model.Attachment
		var err error
		switch {
		case part.Type == protocol.TextPart && part.Content == "": // events leave it out, which would shift the others
			err = invalidField(field+".content", "must not be empty")
		case part.Type == protocol.TextPart:
			g.message.Texts = append(g.message.Texts, part.Content)
			continue
		case len(g.message.Attachments) == protocol.MaxAttachments:
			err = invalidField("parts", "more than %d are attachments, which is the limit", protocol.MaxAttachments)
		case len(part.Name) > protocol.MaxIDBytes || !utf8.ValidString(part.Name) ||
			strings.ContainsFunc(part.Name, unicode.IsControl):
			err = invalidField(field+".name", "must be up to %d bytes, with no control character", protocol.MaxIDBytes)
		case part.Type == protocol.BlobPart:
			a, err = g.decode(field, part)
		default:
			a, err = g.readFile(ctx, v, agent, field, part)
		}
		if err != nil {
			return err
		}
		a.Index = i
		g.message.Attachments = append(g.message.Attachments, a)
	}
	return nil
}

func (g *gathering) count(field string, size int) error {
	g.bytes += size
	switch {
	case size == 0:
		return invalidField(field, "has no bytes")
	case g.bytes > protocol.MaxAttachmentBytes:
		return invalidField(field, "brings the attachments to %d bytes, and a message's limit is %d MB",
			g.bytes, protocol.MaxAttachmentBytes>>20)
	}
	return nil
}

func (g *gathering) decode(field string, part protocol.Part) (model.Attachment, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(part.Content, "=\r\n"))
	if err != nil {
		return model.Attachment{}, invalidField(field+".content", "must be base64, with no data: prefix: %v", err)
	}
	if err := g.count(field+".content", len(data)); err != nil {
		return model.Attachment{}, err
	}
	return describe(field, part.Name, part.MIMEType, data)
}

// readFile copies the file as it is now, so that a later write does not change what the model was shown.
func (g *gathering) readFile(
	ctx context.Context, v view, agent rows.Agent, field string, part protocol.Part,
) (model.Attachment, error) {
	own := rows.PersonalFolder(g.grant.Account())
	switch folder, _ := rows.CutPersonal(part.Path); {
	case folder != "" && folder != own:
		return model.Attachment{}, invalidField(field+".path", "is in another sender's memory")
	case v.Get(agent.File(own+part.Path)).Revision != 0 && v.Definition(agent).Memory.BySender():
		part.Path = own + part.Path
	}
	file, err := workspace.Stat(v.Reader, agent, part.Path)
	if err != nil {
		return model.Attachment{}, invalidField(field+".path", "%s", strings.TrimPrefix(err.Error(), "path: "))
	}
	if err := g.count(field+".path", file.Size); err != nil {
		return model.Attachment{}, err
	}
	release, err := g.takeRoom(agent.ID, file.Size)
	if err != nil {
		return model.Attachment{}, err
	}
	g.held = append(g.held, release)
	data, err := workspace.ReadBytes(ctx, g.svc.blobs, v.Reader, agent, part.Path, file)
	if err != nil {
		return model.Attachment{}, err
	}
	g.message.Outside = g.message.Outside || file.Outside
	name := cmp.Or(part.Name, path.Base(part.Path))
	return describe(field, name, cmp.Or(part.MIMEType, workspace.TypeOf(file)), data)
}

func describe(field, name, mimeType string, data []byte) (model.Attachment, error) {
	a, err := media.Describe(name, mimeType, data)
	if err != nil {
		if name != "" {
			err = fmt.Errorf("the type of %.200q %w", name, err)
		}
		return a, invalidField(field+".mime_type", "%v", err)
	}
	return a, nil
}

func invalidField(field, format string, args ...any) error {
	return protocol.Errorf(protocol.InvalidRequest, "%s: %s", field, fmt.Sprintf(format, args...))
}
