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
        # Under HTTP, only the wires know a wire format, and they know nothing of what lies above the seam.
        message:
          list-mode: strict
          files: ["**/reactor/http1/internal/message/*.go", "**/reactor/http1/internal/balance/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
        stream:
          list-mode: strict
          files: ["**/reactor/http1/internal/stream/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/internal/
            - github.com/evloop/evloop/reactor/http1/internal/message
        h1:
          list-mode: strict
          files: ["**/reactor/http1/internal/h1/*.go", "**/reactor/http1/internal/h1/*/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/internal/
            - github.com/evloop/evloop/reactor/http1/internal/message
            - github.com/evloop/evloop/reactor/http1/internal/stream
            - github.com/evloop/evloop/reactor/http1/internal/h1
        h2:
          list-mode: strict
          files: ["**/reactor/http1/internal/h2/*.go", "**/reactor/http1/internal/h2/*/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x/net/http2/hpack
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/internal/
            - github.com/evloop/evloop/reactor/http1/internal/message
            - github.com/evloop/evloop/reactor/http1/internal/stream
            - github.com/evloop/evloop/reactor/http1/internal/h2
        exchange:
          list-mode: strict
          files: ["**/reactor/http1/internal/exchange/*.go", "**/reactor/http1/internal/exchange/*/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/internal/
            - github.com/evloop/evloop/reactor/http1/internal/message
            - github.com/evloop/evloop/reactor/http1/internal/stream
            - github.com/evloop/evloop/reactor/http1/internal/exchange/
        client:
          list-mode: strict
          files: ["**/reactor/http1/internal/client/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/internal/
            - github.com/evloop/evloop/reactor/http1/internal/message
            - github.com/evloop/evloop/reactor/http1/internal/stream
            - github.com/evloop/evloop/reactor/http1/internal/h1$
            - github.com/evloop/evloop/reactor/http1/internal/h2$
        proxy:
          list-mode: strict
          files: ["**/reactor/http1/internal/proxy/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/internal/
            - github.com/evloop/evloop/reactor/http1/internal/message
            - github.com/evloop/evloop/reactor/http1/internal/stream
            - github.com/evloop/evloop/reactor/http1/internal/exchange
            - github.com/evloop/evloop/reactor/http1/internal/client
            - github.com/evloop/evloop/reactor/http1/internal/balance
        adapter:
          list-mode: strict
          files: ["**/reactor/http1/internal/adapter/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/internal/
            - github.com/evloop/evloop/reactor/http1/internal/message
            - github.com/evloop/evloop/reactor/http1/internal/stream
            - github.com/evloop/evloop/reactor/http1/internal/exchange
        files:
          list-mode: strict
          files: ["**/reactor/http1/internal/files/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/internal/
            - github.com/evloop/evloop/reactor/http1/internal/message
            - github.com/evloop/evloop/reactor/http1/internal/exchange
            - github.com/evloop/evloop/reactor/http1/internal/adapter
        route:
          list-mode: strict
          files: ["**/reactor/route/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/http1$
            - github.com/evloop/evloop/reactor/internal/routing
        # Users must be able to write the same middleware themselves.
        middleware:
          list-mode: strict
          files: ["**/reactor/middleware/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/evloop/evloop/reactor$
            - github.com/evloop/evloop/reactor/http1$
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
