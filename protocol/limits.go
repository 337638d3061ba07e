package protocol

// The limits that every node enforces.
const (
	MaxBodyBytes       = 8 << 20
	MaxJSONDepth       = 64
	MaxMessageBytes    = 1 << 20
	MaxDefinitionBytes = 1 << 20
	MaxIDBytes         = 255
	MaxPendingMessages = 1000
	MaxTriggers        = 100
	MaxWorkerTools     = 512
	MaxToolResultBytes = 128 << 10
	MaxPageSize        = 500
	DefaultPageSize    = 100
)
