package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor/daemon"
)

// certificates are those of -cert and -key, in order.
type certificates []*tls.Certificate

func loadCertificates(o *options) (all certificates, err error) {
	for i := range o.certs {
		cert, err := daemon.LoadCertificate(o.certs[i], o.keys[i])
		if err != nil {
			at := o.flags.given["cert"][i]
			if strings.Contains(err.Error(), o.keys[i]+":") {
				at = o.flags.given["key"][i]
			}
			return nil, at.blame(fmt.Errorf("-cert %s and -key %s: %w", o.certs[i], o.keys[i], err))
		}
		all = append(all, cert)
	}
	return all, nil
}

// choose returns a certificate that has the very name that the client asks for, or else one whose wildcard covers
// it, or else the first.
func (all certificates) choose(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if len(all) == 0 { // A reload has removed them, and this handshake's listener.
		return nil, errors.New("the server has no certificate")
	}
	isAskedFor := func(name string) bool { return strings.EqualFold(name, hello.ServerName) }
	for _, exactly := range []bool{true, false} {
		for _, cert := range all {
			if len(all) > 1 && slices.ContainsFunc(cert.Leaf.DNSNames, isAskedFor) == exactly && hello.SupportsCertificate(cert) == nil {
				return cert, nil
			}
		}
	}
	return all[0], nil
}
