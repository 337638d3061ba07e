package modeltest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// Attachment is an image or a document in a request.
type Attachment struct {
	MIMEType string
	Data     []byte
}

// Attachments are all that the request has, in order.
func (r Request) Attachments() (all []Attachment) {
	for _, message := range r.Messages {
		all = append(all, message.Attachments...)
	}
	return all
}

// attach refuses bytes that are not of their type, or whose type does not go in that kind of part.
func (m *Message) attach(mimeType string, data []byte, isImage bool) error {
	if http.DetectContentType(data) != mimeType || strings.HasPrefix(mimeType, "image/") != isImage {
		return fmt.Errorf("the bytes are not %s, or that is the wrong type for their part", mimeType)
	}
	m.Attachments = append(m.Attachments, Attachment{mimeType, data})
	return nil
}

func (m *Message) attachURL(url string, isImage bool) error {
	rest, isData := strings.CutPrefix(url, "data:")
	mimeType, encoded, _ := strings.Cut(rest, ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !isData || err != nil {
		return errors.New("expected a data URL in base64")
	}
	return m.attach(mimeType, data, isImage)
}

// readContent takes a string, or a list of parts that read adds.
func readContent[Part any](m *Message, content json.RawMessage, read func(*Message, Part) error) error {
	if !bytes.HasPrefix(content, []byte("[")) {
		if content == nil {
			return nil
		}
		return json.Unmarshal(content, &m.Text)
	}
	var parts []Part
	err := decodeStrictly(content, &parts)
	for _, part := range parts {
		err = errors.Join(err, read(m, part))
	}
	return err
}

func (m *Message) addBlock(block contentBlock) error {
	switch {
	case block.Type == "text" && !isBlank(block.Text):
		m.Text = paragraphs(m.Text, block.Text)
		return nil
	case (block.Type == "image" || block.Type == "document") && block.Source.Type == "base64":
		return m.attach(block.Source.MediaType, block.Source.Data, block.Type == "image")
	}
	return fmt.Errorf("a blank or unexpected %s block", block.Type)
}

type chatPart struct {
	Type, Text string
	Image      struct{ URL string } `json:"image_url"`
	File       struct {
		Filename string
		Data     string `json:"file_data"`
	}
}

func (m *Message) addChatPart(part chatPart) error {
	switch {
	case part.Type == "text":
		m.Text = paragraphs(m.Text, part.Text)
		return nil
	case m.Role != "user":
		return errors.New("only a user's message may have images and files")
	case part.Type == "image_url":
		return m.attachURL(part.Image.URL, true)
	case part.Type == "file" && part.File.Filename != "":
		return m.attachURL(part.File.Data, false)
	}
	return fmt.Errorf("an incomplete or unexpected %s part", part.Type)
}

type inputPart struct {
	Type, Text, Detail, Filename string
	ImageURL                     string `json:"image_url"`
	FileData                     string `json:"file_data"`
}

func (m *Message) addInputPart(part inputPart) error {
	switch {
	case part.Type == "input_text":
		m.Text = paragraphs(m.Text, part.Text)
		return nil
	case part.Type == "input_image":
		return m.attachURL(part.ImageURL, true)
	case part.Type == "input_file" && part.Filename != "":
		return m.attachURL(part.FileData, false)
	}
	return fmt.Errorf("an incomplete or unexpected %s part", part.Type)
}
