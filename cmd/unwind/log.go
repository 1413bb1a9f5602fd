package main

import (
	"context"
	"io"
	"log"
	"log/slog"

	"k8s.io/klog/v2"

	"unwind/engine/config"
	"unwind/internal/show"
)

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// newLogger also takes over the loggers of libraries, which would write what a
// cluster or a chart says straight to the terminal. A quiet logger leaves out
// the info level, for commands whose answer says the same.
func newLogger(w io.Writer, settings config.Log, quiet bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[settings.Level]}
	if quiet && options.Level == slog.LevelInfo {
		options.Level = slog.LevelWarn
	}
	var handler slog.Handler = slog.NewTextHandler(show.Escaping(w), options)
	if settings.Format == "json" {
		handler = slog.NewJSONHandler(show.Escaping(w), options)
	}
	libraries := slog.New(demoted{handler})
	slog.SetDefault(libraries)
	// Helm prints chart values, which may be secrets, through package log.
	log.SetOutput(io.Discard)
	klog.SetSlogLogger(libraries)
	return slog.New(handler)
}

// demoted logs everything at the debug level. What matters of a library's
// trouble comes back as an error, and is reported with its cause.
type demoted struct{ slog.Handler }

func (d demoted) Enabled(ctx context.Context, level slog.Level) bool {
	// Below info, client-go logs requests and their bodies.
	return level >= slog.LevelInfo && d.Handler.Enabled(ctx, slog.LevelDebug)
}

func (d demoted) Handle(ctx context.Context, record slog.Record) error {
	if !d.Enabled(ctx, record.Level) {
		return nil
	}
	record.Level = slog.LevelDebug
	return d.Handler.Handle(ctx, record)
}

func (d demoted) WithAttrs(attrs []slog.Attr) slog.Handler {
	return demoted{d.Handler.WithAttrs(attrs)}
}
func (d demoted) WithGroup(name string) slog.Handler { return demoted{d.Handler.WithGroup(name)} }
