// Package admin is what the example services put behind --admin.
package admin

import (
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/inspect"
)

// NewRoot returns a root that serves its live page on addr, and metrics for Prometheus at /metrics.
// With no addr it measures nothing and the server is nil.
func NewRoot(addr string, cfg supervisor.Config) (*supervisor.Root, *inspect.Server, error) {
	if addr == "" {
		return supervisor.New(cfg), nil, nil
	}
	// This provider has no goroutine and buffers nothing, so it needs no shutting down.
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry))
	if err != nil {
		return nil, nil, err
	}
	cfg.MeterProvider = metric.NewMeterProvider(metric.WithReader(reader))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	root := supervisor.New(cfg)
	page := inspect.New(root, inspect.Config{Token: os.Getenv(inspect.TokenVariable), Metrics: metrics})
	return root, inspect.Listen(root, addr, page), nil
}
