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
      # The generators read as assembly, with these helpers unqualified beside avo's instructions.
      - source: simd/gen/emit"
        linters: [staticcheck]
        text: ST1001
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
