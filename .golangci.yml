version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        # Imports point one way: poller, timers <- reactor <- its sub-packages <- examples, cmd.
        timers:
          list-mode: strict
          files: ["**/timers/*.go", "!$test"]
          allow: [$gostd]
        poller:
          list-mode: strict
          files: ["**/poller/*.go", "**/poller/**/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x/sys
            - github.com/evloop/evloop/poller/internal
        reactor:
          list-mode: strict
          files: ["**/reactor/*.go", "**/reactor/internal/**/*.go", "!**/reactor/internal/socket/sockettest/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x/sys
            - github.com/evloop/evloop/poller
            - github.com/evloop/evloop/timers
            - github.com/evloop/evloop/reactor/internal
        sub-packages:
          list-mode: strict
          files: ["**/reactor/*/*.go", "**/reactor/*/**/*.go", "!**/reactor/internal/socket/sockettest/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x/net/http2/hpack
            - golang.org/x/sys
            - github.com/evloop/evloop/poller
            - github.com/evloop/evloop/timers
            - github.com/evloop/evloop/reactor
        redis:
          files: ["$all", "!**/examples/chat-server/*.go", "!**/examples/chat-server/**/*.go", "!**/examples/kv-server/*_test.go"]
          deny:
            - pkg: github.com/redis/go-redis
              desc: only the chat server, and the tests of kv-server, may depend on Redis
  exclusions:
    presets: [std-error-handling]
    rules:
      # A callback keeps its parameters' names, as they document the interface.
      - linters: [revive]
        text: "^unused-parameter"

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
