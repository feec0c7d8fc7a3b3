version: "2"
run:
  build-tags: [frameworks, man]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      # Each rule lists the parts of this project that a layer may import.
      rules:
        base:
          list-mode: lax
          files: ["${config-path}/internal/base/**", "!$test"]
          allow:
            - github.com/vramprof/vramprof/internal/base
          deny: &project
            - pkg: github.com/vramprof/vramprof
              desc: data flows one way through the layers; see docs/internals.md
        model:
          list-mode: lax
          files: ["${config-path}/internal/model/**", "${config-path}/analyzer/**", "${config-path}/profile/**", "!$test"]
          allow:
            - github.com/vramprof/vramprof/internal/base
            - github.com/vramprof/vramprof/internal/model
          deny: *project
        binary:
          list-mode: lax
          files: ["${config-path}/internal/binary/**", "!$test"]
          allow:
            - github.com/vramprof/vramprof/internal/base
            - github.com/vramprof/vramprof/internal/model
            - github.com/vramprof/vramprof/internal/binary
          deny: *project
        target:
          list-mode: lax
          files: ["${config-path}/internal/target/**", "!$test"]
          allow:
            - github.com/vramprof/vramprof/internal/base
            - github.com/vramprof/vramprof/internal/model
            - github.com/vramprof/vramprof/internal/binary
            - github.com/vramprof/vramprof/internal/target
          deny: *project
        capture:
          list-mode: lax
          files: ["${config-path}/internal/capture/**", "${config-path}/bpf/**", "${config-path}/shim/**", "!$test"]
          allow:
            - github.com/vramprof/vramprof/internal/base
            - github.com/vramprof/vramprof/internal/model
            - github.com/vramprof/vramprof/internal/binary
            - github.com/vramprof/vramprof/internal/target
            - github.com/vramprof/vramprof/internal/capture
          deny: *project
        analysis:
          list-mode: lax
          files: ["${config-path}/internal/analysis/**", "${config-path}/*.go", "!$test"]
          allow:
            - github.com/vramprof/vramprof/internal/base
            - github.com/vramprof/vramprof/internal/model
            - github.com/vramprof/vramprof/internal/analysis
            - github.com/vramprof/vramprof/profile
          deny: *project
        output:
          list-mode: lax
          files: ["${config-path}/internal/output/**", "!$test"]
          allow:
            - github.com/vramprof/vramprof/internal/base
            - github.com/vramprof/vramprof/internal/model
            - github.com/vramprof/vramprof/internal/analysis
            - github.com/vramprof/vramprof/internal/output
            - github.com/vramprof/vramprof/profile
          deny: *project
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
