package process

import "os/exec"

// Start fails on Windows before it needs either of these.

func leadGroup(*exec.Cmd) {}

func kill(*exec.Cmd) {}
