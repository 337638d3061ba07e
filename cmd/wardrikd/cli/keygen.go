package cli

import (
	"fmt"

	"github.com/wardrikd/wardrik"
)

type keygenCommand struct{}

func (keygenCommand) Run(term console) error {
	_, err := fmt.Fprintln(term.out, wardrik.NewKey())
	return err
}
