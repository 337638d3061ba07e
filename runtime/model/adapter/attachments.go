package adapter

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// Media is what a wire format takes beside text.
type Media struct {
	// Refuses says why the model cannot take an attachment, or returns "".
	Refuses func(*model.Attachment) string
	// Bytes and Count bound the attachments of one request.
	Bytes, Count int
	// InResults means that a tool's result can hold attachments. Otherwise they follow in a message of the user's.
	InResults bool
}

// textOnly matches the models that are known to see no image. Any other is sent them.
var textOnly = regexp.MustCompile(`(^|/)(gpt-3\.5|gpt-4$|gpt-oss|o1-mini|o3-mini|deepseek-(chat|reasoner)$)`)

// readsPDF matches the families of models whose servers read a PDF.
var readsPDF = regexp.MustCompile(`(^|[/.])(gpt-|o\d|claude|gemini)`)

// RefusedBy is a Media.Refuses that goes by a model's name.
func (c *Conn) RefusedBy(modelID string) func(*model.Attachment) string {
	return func(a *model.Attachment) string {
		switch {
		case textOnly.MatchString(modelID):
			return "this model takes only text"
		case a.MIMEType == model.PDF && !c.Maker && !readsPDF.MatchString(modelID):
			return "this model is not known to read PDFs"
		}
		return ""
	}
}

// Attachments is req with only the attachments that the endpoint takes, each where the format wants it. A note stands
// for each of the others, and the call's response lists them.
func (c *Conn) Attachments(req model.Request, takes Media) model.Request {
	c.attached = attached{}
	if !slices.ContainsFunc(req.Messages, hasExtraParts) {
		return req
	}
	messages, bytes := slices.Clone(req.Messages), 0
	for i := range slices.Backward(messages) {
		parts := slices.Clone(messages[i].Parts)
		messages[i].Parts = parts
		for j, part := range slices.Backward(parts) {
			a := part.Attachment
			if a == nil {
				continue
			}
			reason := takes.Refuses(a)
			switch {
			case reason != "":
			case c.repairer.knows(attachmentLesson(a)):
				reason = "the provider refused it"
			case bytes+a.Size > takes.Bytes || len(c.attached.sent) == takes.Count:
				reason = "the provider takes no more in one request"
			default:
				bytes += a.Size
				c.attached.sent = append(c.attached.sent, a)
				continue
			}
			c.attached.leftOut = append(c.attached.leftOut, parts[j].LeaveOut(reason))
		}
	}
	req.Messages = arrangeResults(messages, takes.InResults)
	return req
}

func hasExtraParts(message model.Message) bool {
	return message.HasAttachments() || message.Role == model.ToolRole && len(message.Parts) > 1
}

// arrangeResults joins the text that follows a result to it. Unless they can stay, it moves the attachments of each
// run of results to a message after that run.
func arrangeResults(messages []model.Message, canStay bool) (arranged []model.Message) {
	var moved []model.Part
	for i, message := range messages {
		if message.Role == model.ToolRole && len(message.Parts) > 1 {
			kept := []model.Part{message.Parts[0]}
			for _, part := range message.Parts[1:] {
				switch {
				case part.Attachment == nil:
					kept[0].Text += "\n\n" + part.Text
				case canStay:
					kept = append(kept, part)
				default:
					heading := fmt.Sprintf("[A tool's result above has this attachment (%s). The user did not send it.]",
						part.Attachment.Describe())
					part.CallID = ""
					moved = append(moved, model.Part{Kind: model.Text, Text: heading}, part)
				}
			}
			message.Parts = kept
		}
		arranged = append(arranged, message)
		if moved != nil && (i == len(messages)-1 || messages[i+1].Role != model.ToolRole) {
			arranged, moved = append(arranged, model.Message{Role: model.User, Parts: moved}), nil
		}
	}
	return arranged
}

// attached is what became of the attachments in a call's latest request.
type attached struct {
	sent    []*model.Attachment // newest first
	leftOut []model.LeftOut
}

// tokensBeside estimates a request of so many bytes, in which the attachments count for their tokens.
func (a attached) tokensBeside(bytes int) (tokens int64) {
	for _, sent := range a.sent {
		bytes -= base64.StdEncoding.EncodedLen(sent.Size)
		tokens += int64(sent.Tokens)
	}
	return tokens + tokensIn(max(bytes, 0))
}

// DataURL is an attachment as OpenAI's formats take it.
func DataURL(a *model.Attachment) string {
	return "data:" + a.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(a.Data)
}

// FileName is a name for a PDF that OpenAI accepts: it must have one, and goes by its ending.
func FileName(a *model.Attachment) string {
	if strings.HasSuffix(strings.ToLower(a.Name), ".pdf") {
		return a.Name
	}
	return "document.pdf"
}

// aboutAttachments reads a complaint in lower case. Some servers only say that content must be a string.
var aboutAttachments = anyOf(
	`image|\bpdf|document|vision|multi-?modal|mmproj|media.?type|mime.?type|inline_?data|base64|file_data|input_file`,
	`content[^.]{0,40}(string|type)`,
)

// attachmentLesson is about these very bytes: one broken picture must not blind the model to everyone else's.
func attachmentLesson(a *model.Attachment) lesson { return lesson{leaveAttachmentOut, a.Digest} }

// refusal is err if it may be about the attachments though its status is not that of a bad request. A router that has
// no provider for images answers 404, llama.cpp 500, and a proxy 413.
func (a attached) refusal(err error, status int) *failure {
	f, failed := errors.AsType[*failure](err)
	switch {
	case !failed || len(a.sent) == 0:
	case status == http.StatusRequestEntityTooLarge || status == http.StatusUnsupportedMediaType:
		return f
	case status == http.StatusNotFound || status == http.StatusInternalServerError:
		if aboutAttachments.MatchString(strings.ToLower(f.quote)) {
			return f
		}
	}
	return nil
}

// repairs adds leaving attachments out to the other repairs: first if the complaint may be about them, and else last.
// It suspects each of the two newest alone, then the oldest half, and then all.
func (a attached) repairs(complaint string, others [][]lesson) [][]lesson {
	if len(a.sent) == 0 {
		return others
	}
	var all []lesson
	for _, sent := range a.sent {
		all = append(all, attachmentLesson(sent))
	}
	if !aboutAttachments.MatchString(strings.ToLower(complaint)) {
		return append(others, all)
	}
	if len(all) == 1 {
		return append([][]lesson{all}, others...)
	}
	return append([][]lesson{all[:1], all[1:2], all[len(all)/2:], all}, others...)
}
