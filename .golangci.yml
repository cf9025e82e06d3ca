version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, revive, unconvert, wastedassign]
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableChecksOnMethods, disableStutteringCheck]
        - name: package-comments
        - name: indent-error-flow
        - name: redefines-builtin-id
  exclusions:
    rules:
      - path: _test\.go
        linters: [errcheck]
        text: Close
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
