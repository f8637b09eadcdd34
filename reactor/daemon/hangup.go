package daemon

import (
	"context"
	"crypto/tls"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

// OnHangup calls fn after each SIGHUP, until ctx ends. The calls come one at a time from a goroutine
// of their own, so fn may block, as it does to read a file. Windows has no such signal.
func OnHangup(ctx context.Context, fn func()) {
	arrived := make(chan os.Signal, 1)
	signal.Notify(arrived, syscall.SIGHUP)
	go func() {
		defer signal.Stop(arrived)
		for await(ctx, arrived) {
			fn()
		}
	}()
}

// TLSConfig returns a server's configuration with the certificate chain and private key in two PEM files.
// Until ctx ends, each SIGHUP has them read again for the handshakes that follow. The outcome is logged
// through [log/slog], and if the new pair is bad the old one stays.
func TLSConfig(ctx context.Context, certFile, keyFile string) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, err
	}
	OnHangup(ctx, func() {
		if err := load(); err != nil {
			slog.Error("evloop: the new certificate is bad, so the old one stays", "cert", certFile, "key", keyFile, "err", err)
			return
		}
		slog.Info("evloop: the certificate was reloaded", "cert", certFile)
	})
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }}, nil
}
