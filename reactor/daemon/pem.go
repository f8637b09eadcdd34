package daemon

import (
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	pemBegin        = "-----BEGIN "
	certificateKind = "CERTIFICATE"
	keyKind         = "PRIVATE KEY"
)

var (
	// pemBlock matches from just after pemBegin: the label, the body, the closing label, and what follows the block.
	pemBlock   = regexp.MustCompile(`(?s)^([A-Z0-9 ]+)-----(.*?)-----END ([A-Z0-9 ]+)-----(.*)$`)
	pemComment = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	// lineEnds includes the escaped ones of a value that was copied out of JSON.
	lineEnds = strings.NewReplacer("\r", "\n", `\r`, "\n", `\n`, "\n")

	errEncrypted = errors.New("the private key is encrypted with a passphrase; decrypt it with openssl pkey")
	errCutShort  = errors.New("a PEM block is cut short or damaged")
)

// cleanPEM returns the blocks whose label ends in kind, in the strict form that package tls reads.
// Package pem skips any block that it cannot parse, which would silently drop a certificate from its chain.
func cleanPEM(saved []byte, kind string) (clean []byte, err error) {
	// PEM is ASCII, so dropping all other bytes and the zeros removes byte order marks, and decodes UTF-16.
	text := string(slices.DeleteFunc(saved, func(b byte) bool { return b == 0 || b > unicode.MaxASCII }))
	text = pemComment.ReplaceAllString(lineEnds.Replace(text), "")

	pieces := strings.Split(text, pemBegin)
	outside := pieces[0]
	for _, piece := range pieces[1:] {
		match := pemBlock.FindStringSubmatch(piece)
		if match == nil || match[1] != match[3] {
			return nil, errCutShort
		}
		label, body := match[1], match[2]
		outside += "\n" + match[4]
		if !strings.HasSuffix(label, kind) {
			continue
		}
		if strings.HasPrefix(label, "ENCRYPTED") || strings.Contains(body, ",ENCRYPTED") {
			return nil, errEncrypted
		}
		der, err := decodeBody(body, kind)
		if err != nil {
			return nil, fmt.Errorf("a PEM block of type %s is damaged or in an unknown format: %w", label, err)
		}
		clean = append(clean, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...)
	}

	lastLine := outside[strings.LastIndexByte(outside, '\n')+1:]
	switch {
	case strings.Contains(outside, "--END ") || strings.Contains(outside, "--BEG") || lastLine != "" && strings.HasPrefix(pemBegin, lastLine):
		return nil, errCutShort // What is outside the blocks has a piece of a marker.
	case len(clean) == 0 && len(pieces) > 1:
		return nil, fmt.Errorf("no PEM block is of type %s; the two files may have been switched", kind)
	case len(clean) == 0:
		return nil, fmt.Errorf("found no PEM block; one of type %s is needed", kind)
	}
	return clean, nil
}

// decodeBody returns the first DER value of a block. Its stated length shows whether lines are missing.
// In a TRUSTED CERTIFICATE, OpenSSL's trust settings follow it.
func decodeBody(body, kind string) ([]byte, error) {
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
	if err != nil {
		return nil, err
	}
	var value asn1.RawValue
	_, err = asn1.Unmarshal(der, &value)
	if err == nil && kind == certificateKind {
		// Only the outline is checked, because package x509 refuses some old issuers that clients accept.
		_, err = asn1.Unmarshal(der, new(struct {
			Content, Algorithm asn1.RawValue
			Signature          asn1.BitString
		}))
	}
	return value.FullBytes, err
}
