version: "2"
run:
  build-tags: [goolm, realservice]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        core-names-no-platform:
          files: ["**/core/**", "!$test"]
          deny:
            - pkg: approvalbot/adapters
              desc: adapters translate; core decides
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling, common-false-positives]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [approvalbot]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
