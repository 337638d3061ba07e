package session

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/media"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const (
	// leastCopy is the size below which a file's base64 could be there by chance, and costs little.
	leastCopy = 64
	copyMark  = "(the file in this result)"
)

// filesIn returns the images and PDFs among a result's blocks. Their bytes say which they are: servers often guess.
func filesIn(blocks json.RawMessage) (files []tool.File) {
	if !bytes.Contains(blocks, []byte(`"data"`)) && !bytes.Contains(blocks, []byte(`"blob"`)) {
		return nil
	}
	seen := 0
	for raw := range elements(blocks) {
		seen++
		if seen > maxBlocks || len(files) == protocol.MaxAttachments {
			break
		}
		var block content
		_ = json.Unmarshal(raw, &block) // one that is malformed has no bytes, and is shown as it came
		encoded := block.Data
		if block.Resource != nil {
			encoded = block.Resource.Blob
		}
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if mimeType := media.Detect(data); err == nil && media.Viewable(mimeType) {
			files = append(files, tool.File{MIMEType: mimeType, Data: data})
		}
	}
	return files
}

// withoutCopies takes out the base64 of files, which some servers repeat in structuredContent or as text.
func withoutCopies(files []tool.File, texts []string, structured []byte) ([]string, []byte) {
	for _, file := range slices.DeleteFunc(slices.Clone(files), func(f tool.File) bool { return len(f.Data) < leastCopy }) {
		encoded := base64.StdEncoding.EncodeToString(file.Data)
		for i := range texts {
			texts[i] = strings.ReplaceAll(texts[i], encoded, copyMark)
		}
		if structured != nil {
			structured = bytes.ReplaceAll(structured, []byte(encoded), []byte(copyMark))
		}
	}
	return texts, structured
}
