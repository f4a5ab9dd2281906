# Only checks that need no analysis of the dependencies, which would take as long as building client-go again.
version: '2'
linters:
  default: none
  enable: [errcheck, govet, ineffassign, unused]
  settings:
    govet:
      disable: [lostcancel, printf]
formatters:
  enable: [gofmt]
