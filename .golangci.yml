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
        core-imports-no-edge:
          files: ["**/core/**", "!$test"]
          deny:
            - {pkg: approvalbot/adapters, desc: "adapters translate; core decides"}
            - {pkg: approvalbot/agents, desc: "agents run on the requester's machine, and import core"}
        edges-do-not-meet:
          files: ["**/agents/**", "**/adapters/**", "!$test"]
          deny:
            - {pkg: approvalbot/core/server, desc: "only cmd assembles a gateway"}
            - {pkg: approvalbot/core/store, desc: "only the gateway has a store"}
            - {pkg: approvalbot/core$, desc: "agents use the client, and adapters the chat contract"}
        only-cmd-imports-the-server:
          files: ["**/core/**", "!**/core/server/**", "!$test"]
          deny:
            - {pkg: approvalbot/core/server, desc: "the server imports the router, which imports the rest"}
        only-surfaces-import-the-router:
          files: ["**/core/*/**", "!**/core/server/**", "!**/core/chat/inbox/**", "!$test"]
          deny:
            - {pkg: approvalbot/core$, desc: "the server imports the router, which imports the rest"}
        policy-does-no-io:
          files: ["**/core/policy/*.go", "**/core/policy/shell/**", "**/core/policy/programs/**", "!$test"]
          deny:
            - {pkg: os, desc: "policy knows the machine only through facts"}
            - {pkg: syscall, desc: "policy knows the machine only through facts"}
            - {pkg: golang.org/x/sys, desc: "policy knows the machine only through facts"}
        asking-links-no-policy:
          files: ["**/core/client/**", "**/core/wire/**", "**/core/chat/card/**", "!$test"]
          deny:
            - {pkg: approvalbot/core/mask$, desc: "masking links the shell parser"}
            - {pkg: approvalbot/core/policy$, desc: "a program that only asks does not link the policy engine"}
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
