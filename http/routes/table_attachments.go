package routes

import (
	"mime"
	"net/http"
	"strconv"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/media"
)

// sendContent sends what a user or a model may have written, so it forbids a browser in every way to run it. Only
// pictures and PDFs, whose bytes have been checked, go out under their own type.
func (c *Call) sendContent(content protocol.Content) error {
	c.share.leaveGate()
	if len(content.Data) > SmallBody {
		if err := c.share.takeBytes(len(content.Data)); err != nil {
			return err
		}
	}
	contentType, disposition := media.Binary, "attachment"
	if media.Viewable(content.MIMEType) {
		contentType = content.MIMEType
	} else if media.IsText(content.Data) {
		contentType = textType
	}
	if content.Name != "" {
		disposition = mime.FormatMediaType(disposition, map[string]string{"filename": content.Name})
	}
	if content.Version != "" {
		c.setETag(content.Version)
	}
	header := c.HTTP.Response().Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(content.Data)))
	header.Set("Content-Disposition", disposition)
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	c.Send(c.Op.Status, content.Data)
	return nil
}

// binaryTypes are those that sendContent gives beside text.
func binaryTypes() []string { return append(media.ViewableTypes(), media.Binary) }

func init() { register(attachmentOperations) }

func attachmentOperations() []*Operation {
	return []*Operation{{
		ID: "agent.attachment", Route: "GET A/messages/{message}/parts/{n}", Conversation: true,
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:   "Attachment returns the bytes of a message's part n, from 0, or of a tool call's attachment n.",
		Summary: "Read an attachment",
		Description: "Gives its bytes as a download. An image or a PDF has its own type, any text is text/plain, and " +
			"the rest is application/octet-stream.",
		Params: []Param{
			{Name: "message", InPath: true, Doc: "The ID of a message, or of a tool call."},
			{Name: "n", InPath: true, Doc: "Its place, from 0, in the message's parts or the call's attachments."},
		},
		Handler: Handler{Gives: textType, OtherTypes: binaryTypes(), Serve: serveAttachment},
	}}
}

func serveAttachment(c *Call) error {
	n, err := strconv.Atoi(c.Path("n"))
	if err != nil {
		return protocol.Errorf(protocol.InvalidRequest, "n: must be a whole number, from 0")
	}
	content, err := c.Scope.Attachment(c.Ctx, c.Target, c.Path("message"), n)
	if err != nil {
		return err
	}
	return c.sendContent(content)
}
