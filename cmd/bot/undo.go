package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/agents/checkpoint"
	"approvalbot/agents/sandbox/inside"
	"approvalbot/core/mask"
)

func (a *app) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo [CHECKPOINT]",
		Short: "Bring the project back to a checkpoint that bot sandbox took",
		Long: `Bring the project back to a checkpoint: its files, their modes, what is staged, and its branches.
The default is the last checkpoint that differs from the project. It lists the changes and asks first,
and it saves the project as it stands, so that an undo can be undone. Ignored files are left alone.`,
		Example: "  bot undo\n  bot undo --list\n  bot undo 3 --yes",
		Args:    takes(0, 1),
	}
	list := cmd.Flags().Bool("list", false, "list the checkpoints")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.MarkFlagsMutuallyExclusive("list", "yes")
	return printing(cmd, func(ctx context.Context, args []string, out *output) error {
		var id checkpoint.ID
		if len(args) > 0 {
			n, err := strconv.Atoi(args[0])
			if err != nil || n < 1 {
				return usage("%q is not a checkpoint's number; bot undo --list shows them", args[0])
			}
			id = checkpoint.ID(n)
		}
		project, err := a.checkpoints(ctx)
		if err != nil {
			return err
		}
		if *list {
			return listCheckpoints(ctx, project, out)
		}
		return undo(ctx, project, id, *yes, out)
	})
}

func (a *app) checkpoints(ctx context.Context) (*checkpoint.Project, error) {
	if inside.Active() {
		return nil, errors.New("a sandbox cannot reach its checkpoints; run bot undo in a terminal outside it")
	}
	state, err := a.stateDir()
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return checkpoint.Find(ctx, state, dir)
}

func listCheckpoints(ctx context.Context, project *checkpoint.Project, out *output) error {
	checkpoints, err := project.List(ctx)
	if err != nil {
		return err
	}
	rows := newTable("No checkpoints.", "CHECKPOINT\tTAKEN\tWHEN", func(c checkpoint.Checkpoint) []string {
		return []string{strconv.Itoa(int(c.ID)), c.Taken.Format(time.DateTime), c.Label}
	})
	return out.print(checkpoints, func(w io.Writer) { rows.print(w, checkpoints) })
}

func undo(ctx context.Context, project *checkpoint.Project, id checkpoint.ID, yes bool, out *output) error {
	plan, err := project.Plan(ctx, id)
	if err != nil {
		return err
	}
	if err := out.print(plan, func(w io.Writer) { printPlan(w, project.Root, plan) }); err != nil || plan.Empty() {
		return err
	}
	if !yes {
		ask := newInterview(os.Stderr, false)
		if ask.in == nil {
			return usage("nothing was changed; with no terminal to ask on, run: bot undo %d --yes", plan.Checkpoint.ID)
		}
		answer, err := ask.line(ctx, "Go back? [y/N] ")
		answer = strings.ToLower(answer)
		if err != nil || (answer != "y" && answer != "yes") {
			return errors.New("nothing was changed")
		}
	}
	before, err := project.Restore(ctx, plan)
	switch {
	case err == nil:
		fmt.Fprintf(os.Stderr, "Done. To take this back: bot undo %d\n", before.ID)
	case before.ID != 0:
		err = fmt.Errorf("%w\nThe rest was done. To take it back: bot undo %d", err, before.ID)
	}
	return err
}

func printPlan(w io.Writer, root string, plan *checkpoint.Plan) {
	c := plan.Checkpoint
	name := mask.Line(fmt.Sprintf("checkpoint %d (%s, %s)", c.ID, c.Label, c.Taken.Format(time.DateTime)))
	switch {
	case len(plan.Changes) == 0:
		fmt.Fprintf(w, "Nothing to undo: %s is as it was at %s.\n", mask.Line(root), name)
	case plan.Empty():
		fmt.Fprintf(w, "Nothing to undo: %s differs from %s only in what undo leaves alone:\n", mask.Line(root), name)
	default:
		fmt.Fprintf(w, "To bring %s back to %s:\n", mask.Line(root), name)
	}
	for _, change := range plan.Changes {
		fmt.Fprintf(w, "  %-8s  %s\n", change.Action, mask.Line(describeChange(change)))
	}
}

func describeChange(c checkpoint.Change) string {
	switch {
	case c.Action == checkpoint.Leave:
		return c.Name + " (it is too large or unreadable, so it cannot be saved first)"
	case c.Action == checkpoint.Keep:
		return c.Name + " (it is older than the checkpoint, which does not hold it)"
	case c.Kind != checkpoint.Ref:
		return c.Name
	}
	return strings.NewReplacer("refs/heads/", "branch ", "refs/tags/", "tag ", "refs/stash", "the stash").Replace(c.Name)
}
