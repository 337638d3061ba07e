package adapter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/wardrikd/wardrik/protocol/plainjson"
	"github.com/wardrikd/wardrik/runtime/model"
)

const (
	maxEmbeddingsBytes = 16 << 20
	maxDimensions      = 8192
)

// embeddings is the answer of OpenAI's embeddings API.
type embeddings struct {
	Data []struct {
		Index     int       `json:"index"`
		Embedding []float32 `json:"embedding"`
	} `json:"data"`
	Usage struct {
		PromptTokens int64 `json:"prompt_tokens"`
		TotalTokens  int64 `json:"total_tokens"`
	} `json:"usage"`
}

// Embed calls OpenAI's embeddings API, as model.Embedder says. Its errors quote nothing that the endpoint sent.
func Embed(
	ctx context.Context, client *http.Client, makerURL string, endpoint model.Endpoint, id string, texts []string,
) ([][]float32, model.Usage, error) {
	var usage model.Usage
	fail := func(kind, what string) ([][]float32, model.Usage, error) {
		message := fmt.Sprintf("the embeddings endpoint %q %s", endpoint.Name, what)
		return nil, usage, &model.Error{Type: kind, Message: message, Retryable: kind != model.InputRefused}
	}
	conn, err := newConn(client, makerURL, model.Request{Endpoint: endpoint})
	if err != nil {
		return nil, usage, explain(err, endpoint)
	}
	response, err := conn.postEmbeddings(ctx, id, texts)
	if err != nil {
		return fail("provider_error", "did not answer")
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return fail(model.InputRefused, fmt.Sprintf("refused the text with status %d", response.StatusCode))
	default:
		return fail("provider_error", fmt.Sprintf("answered with status %d", response.StatusCode))
	}
	var answer embeddings
	err = json.NewDecoder(io.LimitReader(response.Body, maxEmbeddingsBytes)).Decode(&answer)
	const bytesPerToken = 4
	estimate := int64(len(strings.Join(texts, ""))/bytesPerToken + 1)
	usage.Input = cmp.Or(max(answer.Usage.PromptTokens, answer.Usage.TotalTokens, 0), estimate)
	vectors := answer.vectors(len(texts))
	if err != nil || vectors == nil {
		return fail("provider_error", "did not send one vector for each text")
	}
	return vectors, usage, nil
}

func (c *Conn) postEmbeddings(ctx context.Context, id string, texts []string) (*http.Response, error) {
	body, err := plainjson.Marshal(map[string]any{"model": id, "input": texts})
	if err != nil {
		return nil, err
	}
	address := c.base.JoinPath("embeddings").String()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	for name, value := range c.headers {
		request.Header.Set(name, strings.TrimSpace(value))
	}
	return c.client.Do(request)
}

// vectors returns them in the order of the texts, or nil unless there are count of one length.
func (e embeddings) vectors(count int) [][]float32 {
	if len(e.Data) != count {
		return nil
	}
	vectors := make([][]float32, count)
	for _, item := range e.Data {
		size := len(item.Embedding)
		if item.Index < 0 || item.Index >= count || vectors[item.Index] != nil ||
			size == 0 || size > maxDimensions || size != len(e.Data[0].Embedding) {
			return nil
		}
		vectors[item.Index] = item.Embedding
	}
	return vectors
}
