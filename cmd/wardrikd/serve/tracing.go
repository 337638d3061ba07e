package serve

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/wardrikd/wardrik"
)

// flushLimit is how long a stopping node waits for the collector to take its last spans.
const flushLimit = 3 * time.Second

// startTracing gives cfg a provider if the OTEL_* variables ask for traces. stop sends the spans that are left.
func startTracing(ctx context.Context, cfg *wardrik.Config) (stop func(), err error) {
	if wanted, err := tracesWanted(); !wanted {
		return func() {}, err
	}
	logger := cfg.Logger
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("tracing failed", "error", err) }))
	host, _ := os.Hostname() // Open reports a host with no name
	about, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("wardrik"), semconv.ServiceVersion(wardrik.Version()),
			semconv.ServiceInstanceID(cmp.Or(cfg.Name, host))),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES takes key=value pairs, separated by commas: %w", err)
	}
	client, err := newOTLPClient()
	if err != nil {
		return nil, err
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("start the exporter of traces: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(about))
	cfg.TracerProvider = provider
	return func() { flush(provider, logger) }, nil
}

func flush(provider *sdktrace.TracerProvider, logger *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.Background(), flushLimit)
	defer cancel()
	if err := provider.Shutdown(ctx); err != nil {
		logger.Warn("the last spans were not sent", "error", err)
	}
}

func tracesWanted() (bool, error) {
	switch exporter := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER")); {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporter == "none":
		return false, nil
	case exporter != "" && exporter != "otlp":
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER takes otlp or none, not %q", exporter)
	default:
		return exporter == "otlp" || otlpSetting("ENDPOINT") != "", nil
	}
}
