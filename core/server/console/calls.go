package console

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/server/api"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// describe tells the page who it is, and the time, since a phone's clock may be off.
func describe(_ http.ResponseWriter, r *http.Request) (any, error) {
	return struct {
		auth.Token
		Now time.Time `json:"now"`
	}{callerOf(r).Token, time.Now().UTC()}, nil
}

func (c *Console) activity(_ http.ResponseWriter, r *http.Request) (any, error) {
	since, err := time.Parse(time.RFC3339, r.URL.Query().Get("since"))
	if err != nil {
		return nil, fault.New(fault.Invalid, "since must be a time like 2027-01-02T15:04:05Z")
	}
	hours, err := c.router.Activity(r.Context(), callerOf(r), since)
	return wire.Page[store.Hour]{Items: hours}, err
}

// check judges a command by the files of the gateway's own host. That shows which exist, so it is for admins.
func (c *Console) check(w http.ResponseWriter, r *http.Request) (any, error) {
	caller := callerOf(r)
	if err := caller.Need(auth.Admin); err != nil {
		return nil, err
	}
	in, err := api.Read[struct {
		Command string           `json:"command"`
		Cwd     string           `json:"cwd"`
		Agent   approval.AgentID `json:"agentId"`
	}](w, r)
	if err != nil {
		return nil, err
	}
	command := exchange.Command{Text: in.Command, Cwd: cmp.Or(in.Cwd, "/"), Launcher: exchange.ByBot}
	if info, err := os.Stat(command.Cwd); err != nil || !info.IsDir() || !filepath.IsAbs(command.Cwd) {
		return nil, fault.New(fault.Invalid, "%s is not a folder on the gateway's machine; give the full path of one that exists", command.Cwd)
	}
	ruling, err := c.router.Exec(r.Context(), caller, wire.Exec{
		Caller: wire.Caller{Agent: in.Agent}, Command: command, Facts: host.Survey(command, host.New(os.Getenv)), DryRun: true,
	}, "")
	ruling.Binding = nil // it is not masked
	return ruling.Verdict, err
}
