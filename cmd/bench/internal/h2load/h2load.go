//go:build linux

// Package h2load runs nghttp2's load generator for HTTP/2, and checks what it counted.
package h2load

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// cipher is the only one that is offered, so every server uses the same.
const cipher = "TLS_AES_128_GCM_SHA256"

// A Job is a fixed number of requests, each of which must get a status of 2xx and a body of BodySize bytes.
type Job struct {
	URLs                 []string // each connection asks for them in turn
	Headers              []string
	Connections, Streams int
	Requests             int
	BodySize             int
}

// Run makes the requests, and fails unless every one was answered as it should be, over HTTP/2.
func (j Job) Run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	args := []string{
		fmt.Sprint("-c", j.Connections), fmt.Sprint("-m", j.Streams), fmt.Sprint("-n", j.Requests),
		"--tls13-ciphers", cipher, "--input-file", "-",
	}
	for _, header := range j.Headers {
		args = append(args, "-H", header)
	}
	cmd := exec.CommandContext(ctx, "h2load", args...)
	cmd.Stdin = strings.NewReader(strings.Join(j.URLs, "\n"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("h2load: %w: %.200q", err, out)
	}
	return j.check(string(out))
}

// check reads h2load's report, as its exit status is 0 even if every request failed.
func (j Job) check(report string) error {
	wanted := []string{
		fmt.Sprintf(" %d succeeded, 0 failed, 0 errored, 0 timeout", j.Requests),
		fmt.Sprintf("status codes: %d 2xx, 0 3xx, 0 4xx, 0 5xx", j.Requests),
		fmt.Sprintf("(%d) data", j.Requests*j.BodySize),
		"Application protocol: h2",
	}
	if strings.HasPrefix(j.URLs[0], "https:") {
		wanted = append(wanted, "TLS Protocol: TLSv1.3", "Cipher: "+cipher)
	}
	for _, text := range wanted {
		if !strings.Contains(report, text) {
			_, counts, _ := strings.Cut(report, "\nrequests:")
			return fmt.Errorf("h2load did not report %q: %.300q", text, counts)
		}
	}
	return nil
}
