package daemon

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newPEM returns the text of a new certificate, and of its key.
func newPEM(t *testing.T) (cert, key string) {
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	writePair(t, certFile, keyFile)
	read := func(file string) string {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		return string(text)
	}
	return read(certFile), read(keyFile)
}

func loadText(t *testing.T, chain, key string) (certificates int, err error) {
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(certFile, []byte(chain), 0o600))
	require.NoError(t, os.WriteFile(keyFile, []byte(key), 0o600))
	pair, err := LoadCertificate(certFile, keyFile)
	if err != nil {
		return 0, err
	}
	return len(pair.Certificate), nil
}

func TestPEMLoadsHoweverItWasSaved(t *testing.T) {
	leaf, key := newPEM(t)
	issuer, _ := newPEM(t)
	replace := func(from, to string) func(string) string { return strings.NewReplacer(from, to).Replace }
	for name, save := range map[string]func(string) string{
		"byte order mark":  func(s string) string { return "\xef\xbb\xbf" + s },
		"UTF-16":           func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" },
		"CRLF":             replace("\n", "\r\n"),
		"CR":               replace("\n", "\r"),
		"indented":         replace("\n", " \n\t  "),
		"on one line":      replace("\n", " "),
		"escaped":          replace("\n", `\n`),
		"no final newline": strings.TrimSpace,
		"trusted":          replace(" CERTIFICATE", " TRUSTED CERTIFICATE"),
		"with notes":       func(s string) string { return "Bag Attributes\n# " + pemBegin + "\nsubject=CN=é\n" + s + "---\n" },
		"with the key":     func(s string) string { return s + key },
	} {
		n, err := loadText(t, save(leaf)+save(issuer), save(key))
		assert.NoError(t, err, name)
		assert.Equal(t, 2, n, name)
	}
}

func TestChainThatIsCutAnywhereIsRefused(t *testing.T) {
	leaf, _ := newPEM(t)
	issuer, _ := newPEM(t)
	refused := func(chain string) {
		_, err := cleanPEM([]byte(chain), "CERTIFICATE")
		assert.ErrorContains(t, err, "damaged", chain)
	}
	for at := 1; at < len(issuer)-1; at++ {
		refused(leaf + issuer[:at])
	}
	refused(leaf + issuer[:len(issuer)/2] + "\n" + issuer)
	lines := strings.SplitAfter(issuer, "\n")
	for i := range len(lines) - 1 {
		refused(leaf + strings.Join(slices.Concat(lines[:i], lines[i+1:]), ""))
	}
}

func TestBadKeyIsRefusedWithItsCause(t *testing.T) {
	leaf, key := newPEM(t)
	for text, cause := range map[string]string{
		strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"):                                       "passphrase",
		strings.Replace(key, "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00112233\n\n", 1): "passphrase",
		key[:len(key)/2]: "cut short",
		leaf:             "switched",
	} {
		_, err := loadText(t, leaf, text)
		assert.ErrorContains(t, err, cause)
	}
}
