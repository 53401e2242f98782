//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// side is how one of the two gateways is set up and run.
type side struct {
	name string
	// configFile is relative to the state folder. config is a format, for the
	// port, the token, Telegram's URL, the list of approvers and the home folder.
	configFile, config string
	env                func(state string) []string
	serve, pending     []string
	// timeCard times a request to its card and not to its first Telegram call.
	timeCard bool
}

func approvalbot(bot string) *side {
	return &side{
		name: "approvalbot", configFile: "config.json5",
		config: `{
			gateway: { listen: "127.0.0.1:%[1]d", auth: { token: %[2]q } },
			channels: { telegram: { botToken: "4242:not-a-real-token", apiRoot: %[3]q, execApprovals: { approvers: %[4]s, target: "channel" } } },
		}`,
		env: func(state string) []string {
			return []string{"PATH=" + systemPath, "APPROVALBOT_STATE_DIR=" + state, "APPROVALBOT_CONFIG=" + filepath.Join(state, "config.json5")}
		},
		serve: []string{bot, "serve"}, pending: []string{bot, "pending", "--json"},
		timeCard: true,
	}
}

// openClaw has everything but approvals and Telegram turned off, which makes it
// lighter than it ships and keeps it from reaching beyond loopback.
func openClaw(tools string) (*side, error) {
	node, entry := filepath.Join(tools, "conda/bin/node"), filepath.Join(tools, "npm/node_modules/openclaw/openclaw.mjs")
	for _, path := range []string{node, entry} {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("%w; run .ci/install, or pass -only ours", err)
		}
	}
	return &side{
		name: "OpenClaw", configFile: "openclaw.json",
		config: `{
			gateway: {
				mode: "local", bind: "loopback", port: %[1]d, auth: { mode: "token", token: %[2]q },
				controlUi: { enabled: false }, tailscale: { mode: "off" },
			},
			channels: { telegram: {
				enabled: true, botToken: "4242:not-a-real-token", apiRoot: %[3]q, dmPolicy: "allowlist", allowFrom: %[4]s,
				execApprovals: { enabled: true, approvers: %[4]s, target: "channel" },
			} },
			plugins: { allow: ["telegram"], slots: { memory: "none" } },
			agents: { defaults: { workspace: "%[5]s/workspace", heartbeat: { every: "0m" } } },
			logging: { file: "%[5]s/openclaw.log" },
			browser: { enabled: false }, cron: { enabled: false }, telemetry: { enabled: false },
			discovery: { mdns: { mode: "off" } }, models: { catalogRefresh: { enabled: false } },
			update: { checkOnStart: false, auto: { enabled: false } },
		}`,
		env: func(state string) []string {
			return []string{
				"PATH=" + filepath.Dir(node) + ":" + systemPath, "OPENCLAW_STATE_DIR=" + state, "NO_COLOR=1", "DO_NOT_TRACK=1",
				"OPENCLAW_OFFLINE=1", "OPENCLAW_NO_AUTO_UPDATE=1", "OPENCLAW_NO_RESPAWN=1", "OPENCLAW_DISABLE_BONJOUR=1",
				"OPENCLAW_SKIP_CANVAS_HOST=1", "OPENCLAW_SKIP_GMAIL_WATCHER=1", "OPENCLAW_EXEC_SHELL_SNAPSHOT=0",
			}
		},
		serve: []string{node, entry, "gateway", "run"}, pending: []string{node, entry, "approvals", "pending", "--json"},
	}, nil
}
