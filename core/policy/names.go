package policy

import (
	"approvalbot/core/policy/exchange"
)

// What a query and a verdict are made of. They are defined in exchange, which a client can link alone.
//
//nolint:revive // each is documented where it is defined
type (
	Command   = exchange.Command
	Launcher  = exchange.Launcher
	ToolCall  = exchange.ToolCall
	ToolClass = exchange.ToolClass
	Asking    = exchange.Asking
	Way       = exchange.Way

	Host     = exchange.Host
	Facts    = exchange.Facts
	Machine  = exchange.Machine
	File     = exchange.File
	Stamp    = exchange.Stamp
	DirEntry = exchange.DirEntry
	Script   = exchange.Script
	Arg      = exchange.Arg
	Reading  = exchange.Reading

	Verdict      = exchange.Verdict
	Outcome      = exchange.Outcome
	Binding      = exchange.Binding
	Pin          = exchange.Pin
	PinKind      = exchange.PinKind
	Launch       = exchange.Launch
	ChangedError = exchange.ChangedError

	Modes    = exchange.Modes
	Security = exchange.Security
	AskMode  = exchange.AskMode
)

// The values of those types.
const (
	Deny  = exchange.Deny
	Ask   = exchange.Ask
	Allow = exchange.Allow

	Strict = exchange.Strict
	Follow = exchange.Follow
	Dialog = exchange.Dialog
	Inside = exchange.Inside
	Leave  = exchange.Leave

	ByBot   = exchange.ByBot
	ByAgent = exchange.ByAgent

	ToolBookkeeping = exchange.ToolBookkeeping
	ToolRead        = exchange.ToolRead
	ToolWrite       = exchange.ToolWrite
	ToolFetch       = exchange.ToolFetch
	ToolOther       = exchange.ToolOther
	ToolExposing    = exchange.ToolExposing
	ToolConnect     = exchange.ToolConnect

	PinFolder  = exchange.PinFolder
	PinProgram = exchange.PinProgram
	PinScript  = exchange.PinScript

	SecurityDeny      = exchange.SecurityDeny
	SecurityAllowlist = exchange.SecurityAllowlist
	SecurityFull      = exchange.SecurityFull
	AskAlways         = exchange.AskAlways
	AskOnMiss         = exchange.AskOnMiss
	AskOff            = exchange.AskOff

	MaxCommandBytes = exchange.MaxCommandBytes
	MaxNesting      = exchange.MaxNesting
)

// The errors of a command past a limit.
var (
	ErrTooLong = exchange.ErrTooLong
	ErrTooDeep = exchange.ErrTooDeep
)
