package service

import (
	"fmt"
	"html"
	"path/filepath"
	"strings"
)

const (
	unit  = "approvalbot.service"
	label = "approvalbot"
)

// With no limit on starts, a gateway whose database or config is at fault comes back once that is mended.
// The colon before the command turns off the expansion of variables.
const unitText = `[Unit]
Description=approvalbot approval gateway
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=:%s
ExecReload=kill -HUP $MAINPID
Restart=always
RestartSec=2
UMask=0077

[Install]
WantedBy=default.target
`

func systemd(configDir string) *Manager {
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "%", "%%")
	// The unit is enabled by its path, since the manager may have been started with another XDG_CONFIG_HOME.
	path := filepath.Join(configDir, "systemd", "user", unit)
	return &Manager{
		Path:   path,
		Logs:   "journalctl --user -u approvalbot",
		probe:  systemctl("show", "--property=Version"),
		loaded: systemctl("is-active", unit),
		start:  [][]string{systemctl("daemon-reload"), systemctl("enable", "--now", path)},
		stop:   systemctl("disable", "--now", unit),
		quote:  func(word string) string { return `"` + escape.Replace(word) + `"` },
		define: func(words []string) string { return fmt.Sprintf(unitText, strings.Join(words, " ")) },
	}
}

const plistText = `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>
  <key>ProgramArguments</key>
  <array>
%s  </array>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>Umask</key><integer>63</integer>
  <key>StandardErrorPath</key><string>%s</string>
</dict>
</plist>
`

func launchd(home, stateDir string, uid int) *Manager {
	path := filepath.Join(home, "Library", "LaunchAgents", label+".plist")
	log := filepath.Join(stateDir, "gateway.log")
	domain := fmt.Sprint("gui/", uid)
	return &Manager{
		Path:   path,
		Logs:   "tail " + log,
		probe:  []string{"launchctl", "print", domain},
		loaded: []string{"launchctl", "print", domain + "/" + label},
		start:  [][]string{{"launchctl", "enable", domain + "/" + label}, {"launchctl", "bootstrap", domain, path}},
		stop:   []string{"launchctl", "bootout", domain + "/" + label},
		quote:  func(word string) string { return "    <string>" + html.EscapeString(word) + "</string>\n" },
		define: func(words []string) string {
			return fmt.Sprintf(plistText, label, strings.Join(words, ""), html.EscapeString(log))
		},
	}
}
