version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nilnesserr
    - unconvert
    - usestdlibvars
  settings:
    govet:
      settings:
        unusedresult:
          # This replaces vet's own list, so the first few repeat what matters of that.
          funcs:
            - context.WithValue
            - errors.New
            - fmt.Errorf
            - fmt.Sprint
            - fmt.Sprintf
            - slices.Compact
            - slices.Delete
            - slices.DeleteFunc
            - slices.Insert
            - github.com/wardrikd/wardrik/runtime/runtimetest/must.Get
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
