package model

import "context"

// InputRefused is the type of Error for texts that an embeddings model will not take.
const InputRefused = "input_refused"

// Embedder is a Provider whose API also turns texts into vectors.
type Embedder interface {
	// Embed returns a vector for each text, all of one length. A failure is an *Error.
	Embed(ctx context.Context, endpoint Endpoint, model string, texts []string) ([][]float32, Usage, error)
}
