package chat

// Command is something that a person can type to the bot.
type Command struct {
	Name string
	// Args is a hint, and empty if the command takes none.
	Args        string
	Description string
}

// Commands lists what core understands, for the platforms' command menus.
func Commands() []Command {
	return []Command{
		{"pending", "", "List what is waiting for me"},
		{"approve", "<id> <allow-once|allow-always|deny>", "Answer a request"},
		{"deny", "<id> [reason] | all [agent] [reason]", "Deny one request, or all of them"},
		{"answer", "<id> <number|words>", "Answer a question, or continue a finished turn"},
		{"status", "", "Show the sessions and what each is doing"},
		{"history", "[text]", "List the latest decisions"},
		{"grants", "", "List what is allowed without asking"},
		{"revoke", "<grant>", "Take a grant back"},
		{"stop", "[session]", "Refuse a session's next calls"},
		{"resume", "[session]", "Let a stopped session go on"},
		{"away", "", "Tell me when an agent finishes its turn"},
		{"back", "", "Stop telling me when an agent finishes its turn"},
		{"freeze", "[reason]", "Stop all agents until unfrozen"},
		{"unfreeze", "", "Let agents work again"},
		{"whoami", "", "Show the id to put in the config"},
		{"help", "", "List the commands"},
		{"diagnostics", "", "Send an owner the health report"},
		{"export-trajectory", "", "Send an owner the timeline of this chat's approvals"},
	}
}
