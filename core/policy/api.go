package policy

import (
	"errors"

	"approvalbot/core/approval"
)

// Setup is everything that one agent's rules are made from.
type Setup struct {
	Agent approval.AgentID
	// Exec and Plugin have the agent's own settings merged in.
	Exec   ExecConfig
	Plugin PluginConfig
	// SkillBins come from SkillBins. They count only while autoAllowSkills is on.
	SkillBins []string
	// Protected are the gateway's config file, secret files and state folder.
	Protected []string
}

// Rules judge for one agent. They are safe for concurrent use.
type Rules struct{}

// Compile prepares an agent's rules. The error names the key at fault.
func Compile(s Setup) (*Rules, error) { return &Rules{}, errors.Join(s.Exec.Validate()) }

// Validate reports what decoding alone cannot, naming the key below tools.exec.
func (c ExecConfig) Validate() error { return nil }

// Judge decides a command.
func (r *Rules) Judge(Query, Host) Verdict { return Verdict{} }

// Survey gathers every fact that any rules could need to judge cmd.
func Survey(_ Command, host Host) Facts { return Facts{Machine: host.Describe()} }

// ToolClass says what kind of thing a tool does.
type ToolClass string

// The classes of tool. An unknown one counts as ToolOther.
const (
	ToolBookkeeping ToolClass = "bookkeeping"
	ToolRead        ToolClass = "read"
	ToolWrite       ToolClass = "write"
	ToolFetch       ToolClass = "fetch"
	ToolOther       ToolClass = "other"
)

// ToolCall is an agent's use of a tool other than its shell.
type ToolCall struct {
	Name  string    `json:"name"`
	Class ToolClass `json:"class"`
	// Paths are the files and folders that it is given: absolute, or relative to Cwd.
	Paths []string `json:"paths,omitempty"`
	Cwd   string   `json:"cwd"`
}

// ToolQuery is a tool call to judge.
type ToolQuery struct {
	Call ToolCall
	Asker
}

// JudgeTool decides a tool call.
func (r *Rules) JudgeTool(ToolQuery, Host) Verdict { return Verdict{} }

// SurveyTool gathers every fact that any rules could need to judge call.
func SurveyTool(_ ToolCall, host Host) Facts { return Facts{Machine: host.Describe()} }

// Grants indexes the stored grants of all agents. The zero value is empty, and it is safe for concurrent use.
type Grants struct{}

// Add indexes a grant, replacing any with the same id.
func (g *Grants) Add(grant approval.Grant) error { return ValidateGrant(grant) }

// Remove forgets a grant.
func (g *Grants) Remove(approval.GrantID) {}

// ValidateGrant says what is wrong with a grant that an operator wrote.
func ValidateGrant(approval.Grant) error { return nil }

// SkillBins lists the programs that the skills under dirs declare. It returns what it could read
// along with an error that names each file that it could not.
func SkillBins([]string) ([]string, error) { return nil, nil }

// Finding is a risk in a config.
type Finding struct {
	// ID is stable: "tools.exec.safe_bins_interpreter_unprofiled".
	ID       string            `json:"checkId"`
	Severity approval.Severity `json:"severity"`
	Detail   string            `json:"detail"`
	Fix      string            `json:"remediation"`
}

// Audit lists the risks in one agent's merged settings, stored modes and grants.
func Audit(ExecConfig, Modes, []approval.Grant) []Finding { return nil }

// Unprofiled lists the safe bins for which doctor --fix scaffolds an empty profile.
func Unprofiled(ExecConfig) []string { return nil }

// Binding is what was judged: the command, and the files that it stood for at the time.
type Binding struct {
	// Command has only the environment overrides that it may run with.
	Command Command `json:"command"`
	Pins    []Pin   `json:"pins"`
}

// Pin records one folder, executable or script.
type Pin struct {
	Name string `json:"name"`
}

// Digest is equal for two bindings only if they bind the same things.
func (b *Binding) Digest() string { return b.Command.Digest() }

// ChangedError says that something is no longer what was approved.
type ChangedError struct{ What string }

func (e *ChangedError) Error() string { return e.What + " changed" }
