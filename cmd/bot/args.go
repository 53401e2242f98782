package main

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"
)

const anyNumber = math.MaxInt

// takes checks the number of a command's arguments, and answers a wrong one with the command's form.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; the form is: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("%q is not expected; the form is: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
