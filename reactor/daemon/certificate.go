package daemon

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
)

// TLSConfig returns a server's configuration with the certificate chain and private key in two PEM files.
// Until ctx ends, each SIGHUP reads them again for the handshakes that follow. The outcome is logged
// through [log/slog], and if the new pair is bad the old one stays.
//
// The files may have any line endings, indentation and byte order marks, and may be in UTF-16.
// A file with a damaged or incomplete block is refused, and so is a key that needs a passphrase.
func TLSConfig(ctx context.Context, certFile, keyFile string) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	pair, err := LoadCertificate(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	current.Store(pair)
	OnHangup(ctx, func() {
		pair, err := LoadCertificate(certFile, keyFile)
		if err != nil {
			slog.Error("evloop: the new certificate is bad, so the old one stays", "cert", certFile, "key", keyFile, "err", err)
			return
		}
		current.Store(pair)
		slog.Info("evloop: the certificate was reloaded", "cert", certFile)
	})
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }}, nil
}

// LoadCertificate reads a certificate chain and its private key once, as [TLSConfig] does.
// It is for a server that has several, or decides itself when to read them again.
func LoadCertificate(certFile, keyFile string) (*tls.Certificate, error) {
	chain, err := readPEM(certFile, certificateKind)
	if err != nil {
		return nil, err
	}
	key, err := readPEM(keyFile, keyKind)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	return &pair, err
}

func readPEM(file, kind string) ([]byte, error) {
	saved, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	clean, err := cleanPEM(saved, kind)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return clean, nil
}
