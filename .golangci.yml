version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - sloglint
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    misspell:
      # Without a locale, both British and American spellings pass.
      mode: restricted
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      # The cases of a conformance suite take a *testing.T but are not helpers.
      test:
        begin: false
      benchmark:
        begin: false
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/fencecache/fencecache

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
