package main

import (
	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/wire"
)

func completions[T ~string](choices []T) []cobra.Completion {
	words := make([]cobra.Completion, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return words
}

// completeWith lets the shell complete a flag that cmd already has.
func completeWith[T ~string](cmd *cobra.Command, flag string, choices ...T) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(completions(choices), cobra.ShellCompDirectiveNoFileComp)))
}

// completeRequest completes the id of a pending request, and then one of the given decisions.
func (a *app) completeRequest(decisions ...approval.Decision) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) == 1 {
			words = completions(decisions)
		} else if c, err := a.reader(); err == nil && len(args) == 0 {
			page, _ := c.List(cmd.Context(), wire.Query{Status: approval.Pending}) // with no gateway there is nothing to offer
			for _, record := range page.Items {
				words = append(words, cobra.CompletionWithDesc(record.ID.Short(), wording.Brief(record.Summary(), maxCell)))
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}
