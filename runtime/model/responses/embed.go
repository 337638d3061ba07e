package responses

import (
	"context"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// Embed implements model.Embedder.
func (p provider) Embed(
	ctx context.Context, endpoint model.Endpoint, id string, texts []string,
) ([][]float32, model.Usage, error) {
	return adapter.Embed(ctx, p.client, makerURL, endpoint, id, texts)
}
