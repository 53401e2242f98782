package hook

import (
	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
)

// tool says what an agent's tool does and which of its arguments mean what.
// One that is not listed, as no MCP tool is, has class other and its card shows every argument.
type tool struct {
	class exchange.ToolClass

	// command holds shell text, which runs in the first of dirs that is given.
	command string
	dirs    []string
	// unsandbox, when true, takes the command out of the agent's sandbox.
	unsandbox string
	// timeout is how many milliseconds the command may take.
	timeout string

	// path is the file or folder that it works on. A search that is given none starts in the working folder.
	path     string
	searches bool
	// glob selects files below path. A search with searchOptions reads them, and one without sees only their names.
	glob          string
	searchOptions searchOptions

	// content replaces the whole file, from and to replace a part, and patch is in apply_patch's format.
	content, from, to, patch string
	// all, when true, replaces every occurrence of from.
	all string
	// asks is set for a tool that puts questions or a plan to the user.
	asks approval.QuestionKind
	// subject joins the tool's name in the card's title.
	subject string
	// unless is an argument that makes the tool do more than the rest says, so that it has class other.
	unless string
}

func reads(path string) tool { return tool{class: exchange.ToolRead, path: path} }

func lists(path, glob string) tool { return greps(path, glob, nil) }

func greps(path, glob string, options searchOptions) tool {
	return tool{class: exchange.ToolRead, path: path, searches: true, glob: glob, searchOptions: options}
}

func writes(path, content string) tool {
	return tool{class: exchange.ToolWrite, path: path, content: content}
}

func edits(path, from, to, all string) tool {
	return tool{class: exchange.ToolWrite, path: path, from: from, to: to, all: all}
}

func fetches(subject string) tool { return tool{class: exchange.ToolFetch, subject: subject} }

func asks(kind approval.QuestionKind) tool { return tool{class: exchange.ToolBookkeeping, asks: kind} }

// withBookkeeping adds the tools that only change the agent's own state. Starting a
// sub-agent is one of them, because the sub-agent's calls come through the same hook.
func withBookkeeping(tools map[string]tool, names ...string) map[string]tool {
	for _, name := range names {
		tools[name] = tool{class: exchange.ToolBookkeeping}
	}
	return tools
}

// Skill is not listed, because a Claude Code skill can run commands as it loads.
func claudeTools() map[string]tool {
	return withBookkeeping(map[string]tool{
		"Bash":            {command: "command", unsandbox: "dangerouslyDisableSandbox", timeout: "timeout"},
		"Monitor":         {command: "command", unless: "ws"},
		"Read":            reads("file_path"),
		"Glob":            lists("path", "pattern"),
		"Grep":            greps("path", "glob", claudeSearchOptions),
		"Write":           writes("file_path", "content"),
		"Edit":            edits("file_path", "old_string", "new_string", "replace_all"),
		"MultiEdit":       {class: exchange.ToolWrite, path: "file_path"},
		"NotebookEdit":    {class: exchange.ToolWrite, path: "notebook_path"},
		"WebFetch":        fetches("url"),
		"WebSearch":       fetches("query"),
		"Agent":           {class: exchange.ToolBookkeeping, unless: "isolation"},
		"AskUserQuestion": asks(approval.KindQuestion),
		"ExitPlanMode":    asks(approval.KindPlan),
	}, "CronList", "EnterPlanMode", "ListAgents", "ReportFindings", "ScheduleWakeup",
		"StructuredOutput", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "TodoWrite", "ToolSearch")
}

// Codex puts some tools' namespace before their name, with nothing between.
func codexTools() map[string]tool {
	return withBookkeeping(map[string]tool{
		"Bash":                     {command: "command"},
		"apply_patch":              {class: exchange.ToolWrite, patch: "command"},
		"view_image":               reads("path"),
		"request_user_input_async": asks(approval.KindQuestion),
		"request_user_input":       asks(approval.KindQuestion),
	}, "create_goal", "get_goal", "update_goal", "update_plan", "list_agent_models", "spawn_agent",
		"multi_agent_v1close_agent", "multi_agent_v1resume_agent", "multi_agent_v1send_input", "multi_agent_v1wait_agent",
		"collaborationfollowup_task", "collaborationinterrupt_agent", "collaborationlist_agents", "collaborationsend_message",
		"collaborationspawn_agent", "collaborationwait_agent", "clockcurr_time", "clocksleep",
		"send_message_to_user_async")
}

func geminiTools() map[string]tool {
	return withBookkeeping(map[string]tool{
		"run_shell_command": {command: "command", dirs: []string{"dir_path"}},
		"read_file":         reads("file_path"),
		"list_directory":    lists("dir_path", ""),
		"glob":              lists("dir_path", "pattern"),
		"grep_search":       greps("dir_path", "include_pattern", geminiSearchOptions),
		"write_file":        writes("file_path", "content"),
		"replace":           edits("file_path", "old_string", "new_string", "allow_multiple"),
		"web_fetch":         fetches("prompt"),
		"google_web_search": fetches("query"),
		"ask_user":          asks(approval.KindQuestion),
		"exit_plan_mode":    asks(approval.KindPlan),
	}, "activate_skill", "complete_task", "enter_plan_mode", "get_internal_docs", "invoke_agent",
		"list_background_processes", "read_background_output", "update_topic", "write_todos", "tracker_add_dependency",
		"tracker_create_task", "tracker_get_task", "tracker_list_tasks", "tracker_update_task", "tracker_visualize")
}

func cursorTools() map[string]tool {
	return withBookkeeping(map[string]tool{
		"Shell":  {command: "command", dirs: []string{"working_directory", "cwd"}},
		"Read":   reads("file_path"),
		"Grep":   {class: exchange.ToolRead, path: "file_path", searches: true, glob: "glob", searchOptions: plainSearchOptions, unless: "path"},
		"Write":  writes("file_path", "content"),
		"Delete": {class: exchange.ToolWrite, path: "file_path"},
	}, "Task")
}

func openCodeTools() map[string]tool {
	return withBookkeeping(map[string]tool{
		"bash":        {command: "command", dirs: []string{"workdir"}, timeout: "timeout"},
		"read":        reads("filePath"),
		"glob":        lists("path", "pattern"),
		"grep":        greps("path", "include", plainSearchOptions),
		"write":       writes("filePath", "content"),
		"edit":        edits("filePath", "oldString", "newString", "replaceAll"),
		"apply_patch": {class: exchange.ToolWrite, patch: "patchText"},
		"webfetch":    fetches("url"),
		"websearch":   fetches("query"),
		"question":    asks(approval.KindQuestion),
		"plan_exit":   asks(approval.KindPlan),
	}, "invalid", "skill", "task", "todowrite")
}
