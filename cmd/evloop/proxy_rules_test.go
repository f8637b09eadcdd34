package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ask is get with headers, given as names and values in turn. It follows no redirect.
func (v visitor) ask(target string, headers ...string) (status int, header http.Header, body string) {
	v.t.Helper()
	req, err := http.NewRequestWithContext(v.t.Context(), http.MethodGet, v.site+target, nil)
	require.NoError(v.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	res, err := v.client.Transport.RoundTrip(req)
	require.NoError(v.t, err)
	defer res.Body.Close()
	content, err := io.ReadAll(res.Body)
	require.NoError(v.t, err)
	return res.StatusCode, res.Header, string(content)
}

func TestRoutesAndStrippedPrefixes(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "index.html", "app")
	writeFile(t, dir, "a.txt", "A")
	v, _ := start(t, "proxy", "-to", upstream(t, "rest"), "-strip", "/api/v1", "-route", "/api/v1="+upstream(t, "api")+"/base",
		"-route", "/only/="+upstream(t, "only"), "-route", "Docs.test/{a} b="+upstream(t, "docs"), "-route", "[::1]/="+upstream(t, "six"),
		"-route", "/app=spa:"+dir, "-route", "/files/=dir:"+dir)
	for request, want := range map[string]string{
		"a /api/v1":                     "api /base/",
		"a /api/v1?q=/a":                "api /base/?q=/a",
		"a /%61pi/v1/x%2Fy/?q":          "api /base/x%2Fy/?q",
		"a /api/v1/get/https://a.test/": "api /base/get/https://a.test/",
		"a /api/v10":                    "rest /api/v10",
		"a /only":                       "rest /only",
		"a /only/":                      "only /only/",
		"DOCS.test.:80 /%7Ba%7D%20b/c":  "docs /%7Ba%7D%20b/c",
		"docs.test /x":                  "rest /x",
		"[::1]:80 /only/":               "six /only/",
		"a /app/users/7":                "app",
		"a /app/a.txt":                  "A",
		"a /files/a.txt":                "A",
		"a /files/users/7":              "404",
		"a /app/missing.js":             "404",
		"a /api%2Fv1/x":                 "400",
		"a /only/%2e%2e/x":              "400",
	} {
		host, target, _ := strings.Cut(request, " ")
		status, _, body := v.ask(target, "Host", host)
		if status != http.StatusOK {
			body = strconv.Itoa(status)
		}
		assert.Equal(t, want, body, request)
	}
	assert.Equal(t, "app", v.get("/app").body)
}

func TestHeaderFlags(t *testing.T) {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", "secret")
		w.Header().Set("X-A", "theirs")
		fmt.Fprint(w, r.Host, r.Header["X-B"], r.Header["Cookie"], r.Header["X-Forwarded-For"])
	}))
	defer mirror.Close()
	v, _ := start(t, "proxy", "-route", "/a="+mirror.URL, "-route", "/b="+mirror.URL, "-trust", "127.0.0.1",
		"-header", "X-A: one", "-header", "x-a: /two=2", "-header", "/b=X-A: b's", "-header", "Server:",
		"-request-header", "X-B: ours", "-request-header", "/b=Cookie:", "-request-header", "/b = Host: inner")
	sent := []string{"Host", "outer", "X-B", "forged", "Cookie", "c=1", "X-Forwarded-For", "192.0.2.1"}
	_, header, body := v.ask("/a", sent...)
	assert.Equal(t, "outer[ours] [c=1] [192.0.2.1, 127.0.0.1]", body)
	assert.Equal(t, []string{"one", "/two=2"}, header["X-A"])
	assert.NotContains(t, header, "Server")
	_, header, body = v.ask("/b", sent...)
	assert.Equal(t, "inner[ours] [] [192.0.2.1, 127.0.0.1]", body)
	assert.Equal(t, []string{"b's"}, header["X-A"])
	_, header, _ = v.ask("/none")
	assert.Len(t, header["X-A"], 2)
}

func TestWeightAndStickyFlags(t *testing.T) {
	a := upstream(t, "a")
	v, _ := start(t, "proxy", "-weight", a+"/=3", "-to", a, "-to", upstream(t, "b"), "-sticky", "cookie:id")
	shares, homes := map[string]int{}, map[string]bool{}
	for i := range 20 {
		shares[v.get("/").body]++
		_, _, home := v.ask("/", "Cookie", fmt.Sprintf(`bad"name; other=%d; id=7`, i))
		homes[home] = true
	}
	assert.Equal(t, map[string]int{"a /": 15, "b /": 5}, shares)
	assert.Len(t, homes, 1)
}

func TestRedirectBelievesOnlyATrustedBalancer(t *testing.T) {
	for trusted, want := range map[string]int{"127.0.0.1": http.StatusOK, "10.0.0.0/8": http.StatusMovedPermanently} {
		v, _ := start(t, "proxy", "-to", upstream(t, "a"), "-redirect-https", "-trust", trusted)
		status, _, _ := v.ask("/", "X-Forwarded-Proto", "https")
		assert.Equal(t, want, status)
		_, header, _ := v.ask("//a%2Fb?c=d", "Host", "[::1]:80")
		assert.Equal(t, "https://[::1]//a%2Fb?c=d", header.Get("Location"))
	}
}

func TestCertificateIsChosenByExactNameThenByWildcard(t *testing.T) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	var all certificates
	for _, name := range []string{"first.test", "*.example.test", "api.example.test"} {
		cert, leaf := lender.TLS.Certificates[0], *lender.Certificate()
		leaf.DNSNames, cert.Leaf = []string{name}, &leaf
		all = append(all, &cert)
	}
	for name, want := range map[string]int{"API.example.test": 2, "www.example.test": 1, "other.test": 0, "": 0} {
		chosen, err := all.choose(&tls.ClientHelloInfo{
			ServerName: name, SupportedVersions: []uint16{tls.VersionTLS13}, SignatureSchemes: []tls.SignatureScheme{tls.PSSWithSHA256},
		})
		require.NoError(t, err)
		assert.Same(t, all[want], chosen, name)
	}
}
