package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/wire"
)

// callTimeout bounds each call to a platform.
const callTimeout = 15 * time.Second

// Accounts checks, side by side, each account's login and whether it can write to its approvers
// and targets. It opens no connection that a gateway could be holding. Status is nil if none is running.
func Accounts(ctx context.Context, cfg *config.Config, status *wire.Status) []Check {
	found := make([][]Check, len(cfg.Accounts))
	var checking sync.WaitGroup
	for i := range cfg.Accounts {
		checking.Go(func() { found[i] = checkAccount(ctx, cfg, &cfg.Accounts[i], status) })
	}
	checking.Wait()
	return slices.Concat(found...)
}

func checkAccount(ctx context.Context, cfg *config.Config, a *config.Account, status *wire.Status) []Check {
	var bot string
	err := call(ctx, func(ctx context.Context) (err error) {
		bot, err = a.Adapter.Login(ctx)
		return err
	})
	if err != nil {
		return []Check{{Fail, a.String(), "cannot log in: " + err.Error(),
			remedy(err, fmt.Sprintf("correct channels.%s in the config, as docs/channels/%[1]s.md describes", a.Channel))}}
	}
	checks := []Check{Passed(a.String(), "logged in as %s", bot)}
	if status != nil {
		checks = append(checks, connection(a.Account, status.Accounts))
	}
	for _, to := range route.Recipients(cfg, a) {
		checks = append(checks, reach(ctx, a, to))
	}
	return checks
}

func call(ctx context.Context, f func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer chat.Recover(&err)
	return f(ctx)
}

// remedy is fix, unless the platform did not answer at all.
func remedy(err error, fix string) string {
	if permanent, _ := chat.Classify(err); permanent {
		return fix
	}
	return "check this machine's network and the account's address, then run `bot doctor` again"
}

const reloadFix = "send the gateway SIGHUP, and read its log if this stays"

// connection is the running gateway's view of an account.
func connection(account chat.Account, running []wire.AccountHealth) Check {
	i := slices.IndexFunc(running, func(h wire.AccountHealth) bool { return h.Account == account })
	if i < 0 {
		return Check{Fail, account.String(), "the running gateway does not have this account", reloadFix}
	}
	switch health := running[i]; health.State {
	case wire.Connected, wire.Standby:
		return Passed(account.String(), "the gateway has it: %s", health.State)
	case wire.Connecting:
		return Check{Warn, account.String(), "the gateway is still connecting", "run `bot doctor` again in a moment"}
	default:
		return Check{Fail, account.String(), fmt.Sprintf("in the gateway it is %s: %s", health.State, health.Error), "mend that, then " + reloadFix}
	}
}

func reach(ctx context.Context, a *config.Account, to chat.Address) Check {
	who := a.Platform.To(to)
	prober, ok := a.Adapter.(chat.Prober)
	if !ok {
		return Check{Warn, a.String(), a.Platform.Title + " cannot tell whether " + who + " can be reached", "try it with `bot doctor --send`"}
	}
	err := call(ctx, func(ctx context.Context) error { return prober.Probe(ctx, to) })
	if err == nil {
		return Passed(a.String(), "nothing stands in the way of writing to %s", who)
	}
	fix := "add the bot to that chat and let it post there, or remove the target"
	if to.Direct() {
		fix = "have them open a direct chat with the bot and allow its messages, or correct the id"
	}
	return Check{Fail, a.String(), "cannot reach " + who + ": " + err.Error(), remedy(err, fix)}
}
