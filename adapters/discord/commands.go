package discord

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// invocation is an application command as somebody used it.
type invocation struct {
	Name    string `json:"name"`
	Options []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"options"`
}

// text is the command as it would be typed. Options arrive in the order that they were filled in.
func (c invocation) text() string {
	var id, decision, rest string
	for _, option := range c.Options {
		switch option.Name {
		case "id":
			id = " " + option.Value
		case "decision":
			decision = " " + option.Value
		default:
			rest += " " + option.Value
		}
	}
	return strings.TrimSpace("/" + c.Name + id + decision + rest)
}

func definition(c chat.Command) discordgo.ApplicationCommand {
	const text = discordgo.ApplicationCommandOptionString
	command := discordgo.ApplicationCommand{Name: c.Name, Description: c.Description}
	if c.Name == "approve" {
		decision := &discordgo.ApplicationCommandOption{Type: text, Name: "decision", Description: "Your answer", Required: true}
		for _, d := range approval.Decisions {
			decision.Choices = append(decision.Choices, &discordgo.ApplicationCommandOptionChoice{Name: d.Label(), Value: d})
		}
		command.Options = append(command.Options,
			&discordgo.ApplicationCommandOption{Type: text, Name: "id", Description: "The id on the card", Required: true}, decision)
	}
	if c.Args != "" {
		rest := &discordgo.ApplicationCommandOption{Type: text, Name: "text", Description: c.Args}
		if c.Name == "approve" || c.Name == "freeze" {
			rest.Name, rest.Description = "reason", "Why"
		}
		command.Options = append(command.Options, rest)
	}
	return command
}

// registerCommands adds the missing ones singly, since the bulk call would delete
// the application's others. Buttons and typed commands work without them.
func (a *adapter) registerCommands(ctx context.Context, applicationID string) {
	if a.registered.Load() {
		return
	}
	path := "applications/" + applicationID + "/commands"
	var existing []discordgo.ApplicationCommand
	// If this fails we register them all, which changes nothing for those that exist.
	_, _ = a.call(ctx, request{method: http.MethodGet, path: path, result: &existing})
	for _, c := range chat.Commands() {
		want := definition(c)
		if slices.ContainsFunc(existing, func(have discordgo.ApplicationCommand) bool {
			return have.Name == want.Name && have.Description == want.Description && len(have.Options) == len(want.Options)
		}) {
			continue
		}
		if err := a.callWithRetry(ctx, request{method: http.MethodPost, path: path, body: want}); err != nil {
			if ctx.Err() == nil {
				a.Log.Warn("could not register the slash commands: mention the bot instead", "command", c.Name, "error", err)
			}
			return
		}
	}
	a.registered.Store(true)
}

// callWithRetry waits out rate limits, which a handful of registrations reaches.
func (a *adapter) callWithRetry(ctx context.Context, r request) error {
	for {
		_, err := a.call(ctx, r)
		_, wait := chat.Classify(err)
		if wait == 0 || chat.Pause(ctx, wait) != nil {
			return err
		}
	}
}
