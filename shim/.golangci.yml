version: '2'
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - funlen
    - gocritic
    - gocyclo
    - gosec
    - misspell
    - nestif
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    funlen:
      lines: 50
      statements: 25
    gocyclo:
      min-complexity: 12
    gosec:
      excludes:
        # Running the app's command, calling its URL and opening the paths in argv are the shim's job.
        - G204
        - G304
        - G702
        - G703
        - G704
    misspell:
      locale: UK
      ignore-rules:
        - authorization
        - signaled
        - unauthorized
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [funlen, gosec]
formatters:
  enable:
    - gofmt
