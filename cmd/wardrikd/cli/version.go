package cli

import (
	"fmt"
	"runtime"

	"github.com/wardrikd/wardrik"
)

type versionCommand struct{}

func (versionCommand) Run(term console) error {
	_, err := fmt.Fprintf(term.out, "wardrikd %s (%s, %s/%s)\n",
		wardrik.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
