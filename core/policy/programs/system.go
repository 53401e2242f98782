package programs

import (
	"slices"
	"strings"
)

// systemTools holds the programs that administer the machine, and those that keep its secrets.
func systemTools() []program {
	return []program{{
		names: "sudo doas su runuser pkexec run0 sudoedit", switches: "-i -s --login --shell",
		rules: []rule{{risk: Privilege, says: "Runs with another user's rights, usually root's", yes: "sudo ls; su -; sudo ls --help", no: "sudo --version"}},
	}, {
		names: "chroot nsenter setcap setpriv visudo", needsHost: true,
		rules: []rule{{risk: Privilege, says: "Gains or grants privileges, with {name}", yes: "setcap cap_net_raw+ep a", no: "chroot --help"}},
	}, {
		names: "useradd userdel usermod adduser deluser groupadd groupdel groupmod gpasswd passwd chpasswd chsh dscl", needsHost: true,
		rules: []rule{{risk: System, says: "Changes this machine's accounts, with {name}", yes: "usermod -aG docker me", no: "passwd --help"}},
	}, {
		names: "shutdown reboot halt poweroff init telinit", needsHost: true,
		rules: []rule{{risk: System, traits: irreversible, says: "Shuts down or restarts this machine", yes: "shutdown -h now", no: "reboot --help"}},
	}, {
		names: "systemctl launchctl supervisorctl pm2 loginctl timedatectl hostnamectl", needsHost: true, plain: true, values: "-H -M -t -p -n -o --type --state --property",
		rules: []rule{
			{sub: "status|show|cat|list|ls|logs|print|help|list-*|is-*|get-*|show-*", yes: "systemctl --user status a", no: "systemctl stop a"},
			{sub: "*", risk: System, says: "Changes a service of this machine: {sub}[ {*}]", yes: "systemctl restart nginx; pm2 delete all", no: "systemctl"},
		},
	}, {
		names: "service rc-service", needsHost: true,
		rules: []rule{{sub: "* start|stop|restart|reload", risk: System, says: "Changes a service of this machine: {sub}", yes: "service nginx stop", no: "service nginx status"}},
	}, {
		names: "crontab", needsHost: true, plain: true, values: "-u",
		rules: []rule{
			{with: "-r", risk: System, traits: irreversible, says: "Deletes all of your scheduled jobs", yes: "crontab -r", no: "crontab -l"},
			{unless: "-l", risk: System, traits: irreversible, says: "Replaces your scheduled jobs", yes: "crontab -; crontab jobs.txt", no: "crontab -l"},
		},
	}, {
		names: "at batch systemd-run", needsHost: true, plain: true,
		rules: []rule{{unless: "-l", risk: System, says: "Schedules a command to run where no hook sees it", yes: "at now", no: "at -l"}},
	}, {
		names: "pkill killall", plain: true, values: "-u -U -s -g -P -t --signal",
		rules: []rule{{unless: "-0 -l", risk: System, says: "Ends every process that matches {*|its options}, whoever started it", yes: "pkill -9 -f node", no: "pkill -0 node"}},
	}, {
		names: "kill", plain: true,
		rules: []rule{
			{when: killsAll, risk: System, says: "Ends every process that it can", yes: "kill -9 -1; kill 1", no: "kill -1 123; kill %1"},
			{unless: "-0 -l", when: killsFound, risk: System, says: "Ends the processes that a search finds, whoever started them", yes: "kill -9; kill '$(lsof -ti:80)'", no: "kill $PID; kill -l"},
		},
	}, {
		names: "fuser", plain: true,
		rules: []rule{{with: "-k --kill", risk: System, says: "Ends every process that uses {*}, whoever started it", yes: "fuser -k 3000/tcp", no: "fuser a"}},
	}, {
		names: "mkfs mkfs.ext mkfs.xfs mkfs.btrfs mkfs.vfat mkfs.fat mkfs.ntfs mke2fs mkswap wipefs blkdiscard fdisk sfdisk gdisk sgdisk parted lvremove vgremove pvremove", needsHost: true, plain: true, values: "-t -L",
		rules: []rule{{unless: "-l --list", risk: Destroys, traits: irreversible, says: "Erases or repartitions {1}", yes: "mkfs.ext4 /dev/sda1; wipefs -a /dev/sdb", no: "fdisk -l"}},
	}, {
		names: "diskutil zfs zpool btrfs cryptsetup tmutil", needsHost: true, plain: true,
		rules: []rule{{sub: "** erase*|destroy|delete*|rollback|luksFormat|partitionDisk|zeroDisk", risk: Destroys, traits: irreversible, says: "Erases a disk, a volume or a backup[: {last}]", yes: "zfs destroy a/b", no: "diskutil list"}},
	}, {
		names: "mount umount swapon swapoff modprobe insmod rmmod chattr setenforce update-alternatives update-ca-certificates add-apt-repository apt-key grub-install spctl csrutil", needsHost: true, plain: true,
		rules: []rule{{unless: "--list --display --status --show", when: hasOperands, risk: System, says: "Changes how this machine is set up, with {name}", yes: "mount /dev/a /mnt", no: "mount"}},
	}, {
		names: "iptables ip6tables nft ufw firewall-cmd pfctl", needsHost: true, plain: true,
		rules: []rule{{unless: "-L -S -s --list --list-all --state", when: not(anyOperand("list|status")), risk: System, says: "Changes this machine's firewall", yes: "iptables -F; ufw disable", no: "iptables -nL; ufw status"}},
	}, {
		names: "ip ifconfig route nmcli defaults gsettings xattr", plain: true,
		rules: []rule{{when: anyOperand("add|del|delete|set|flush|replace|up|down|modify|write|reset|com.apple.quarantine"), risk: System, traits: needsHost,
			says: "Changes this machine's settings, with {name}", yes: "ip link set eth0 down; defaults write a b c", no: "ip addr; defaults read a"}},
	}, {
		names: "sysctl", plain: true,
		rules: []rule{{when: func(c *call) bool { return c.has("-w -p") || strings.Contains(c.operand(0), "=") }, risk: System, traits: needsHost, says: "Changes the kernel's settings", yes: "sysctl -w a.b=1", no: "sysctl -n hw.ncpu"}},
	}, {
		names: "date", plain: true, values: "-d -f -r -s -I --set --date",
		rules: []rule{{with: "-s --set", risk: System, traits: needsHost, says: "Sets this machine's clock", yes: "date -s 12:00", no: "date -d yesterday; date -Iseconds"}},
	}, {
		names: "security", needsHost: true,
		rules: []rule{
			{sub: "find-generic-password|find-internet-password|dump-keychain|export", risk: Credential, says: "Reads passwords from the keychain", yes: "security find-generic-password -w -s a", no: "security find-identity"},
			{sub: "add-*|delete-*|set-*|import|unlock-keychain", risk: System, says: "Changes the keychain: {sub}", yes: "security add-trusted-cert a.pem", no: "security list-keychains"},
		},
	}, {
		names: "vault bao op pass gopass bw lpass secret-tool keyring doppler infisical", needsHost: true,
		rules: []rule{
			{sub: "** delete|destroy|rm|revoke|clear|seal|disable", risk: Remote, traits: irreversible, says: "Deletes from the store of secrets: {sub}[ {1}]", yes: "vault kv delete a/b", no: "vault status"},
			{sub: "** put|write|set|create|edit|insert|store|patch", risk: Remote, says: "Changes the store of secrets: {sub}", yes: "vault kv put a/b c=d", no: "vault kv list a"},
			{sub: "** status|list|ls|whoami|help|version", yes: "op vault list", no: "op read op://a/b"},
			{when: hasOperands, risk: Credential, says: "Reads a secret with {name}", yes: "pass show a; op read op://a/b; vault kv get a", no: "pass"},
		},
	}, {
		names: "gpg sops age ansible-vault", plain: true,
		rules: []rule{
			{with: "--export-secret-keys --export-secret-subkeys", risk: Credential, traits: needsHost, says: "Prints your private keys", yes: "gpg -a --export-secret-keys", no: "gpg --list-keys"},
			{with: "--delete-secret-keys --delete-secret-and-public-keys", risk: Destroys, traits: irreversible | needsHost, says: "Deletes a private key", yes: "gpg --delete-secret-keys a", no: "gpg --verify a.sig"},
			{when: func(c *call) bool { return c.has("-d --decrypt") || listed("decrypt view exec-env", c.operand(0)) }, risk: Credential, traits: needsHost, says: "Decrypts {last|its input}", yes: "sops -d a.yaml; ansible-vault view a", no: "sops -e a.yaml"},
		},
	}, {
		names: "ssh-add", needsHost: true, plain: true,
		rules: []rule{{unless: "-l -L", risk: Credential, says: "Changes which keys the SSH agent holds", yes: "ssh-add key", no: "ssh-add -l"}},
	}, {
		names: "printenv env", plain: true, values: "-u -C -S",
		rules: []rule{
			{when: func(c *call) bool { return c.Name == "printenv" && namesSecretVariable(c) }, risk: Credential, says: "Prints the variable {*}", yes: "printenv GITHUB_TOKEN", no: "printenv PATH; env API_KEY=a make"},
			printsVariables(func(c *call) bool { return !c.has("-S -i") && !slices.ContainsFunc(c.operands, namesNoSetting) }, "env; printenv -0; env A=1", "env make; printenv HOME"),
		},
	}, {
		names: "set", plain: true,
		rules: []rule{printsVariables(func(c *call) bool { return len(c.Args) == 0 }, "set", "set -euo pipefail; set --")},
	}, {
		names: "export declare typeset", plain: true,
		rules: []rule{
			{with: "-p", when: namesSecretVariable, risk: Credential, says: "Prints the variable {*}", yes: "declare -p API_KEY", no: "declare -p PATH; export API_KEY"},
			printsVariables(func(c *call) bool { return !hasOperands(c) && !c.has("-f -F") }, "export; export -p; declare -x", "export A; declare -F"),
		},
	}, {
		names: "osascript automator shortcuts", needsHost: true, plain: true,
		rules: []rule{{when: not(anyOperand("list|view")), risk: System, says: "Controls this Mac's apps in your name, with {name}", yes: "osascript -e beep; osascript a.scpt; shortcuts run a", no: "shortcuts list"}},
	}, {
		names: "claude codex gemini opencode cursor-agent", plain: true,
		rules: []rule{{with: "--dangerously-skip-permissions --dangerously-bypass-approvals-and-sandbox --yolo", risk: Hidden, says: "Starts another agent that asks about nothing", yes: "claude -p x --dangerously-skip-permissions", no: "claude --version"}},
	}}
}

func killsAll(c *call) bool {
	return len(c.Args) > 1 && c.Args[len(c.Args)-1] == "-1" || anyOperand("1|-1")(c)
}

// killsFound reports whether kill is given its processes by xargs, or by a search.
func killsFound(c *call) bool {
	return !hasOperands(c) || anyOperand("$(pgrep*|$(pidof*|$(lsof*|$(ps *")(c)
}

func printsVariables(when func(*call) bool, yes, no string) rule {
	return rule{when: when, risk: Credential, says: "Prints every variable, secret ones too", yes: yes, no: no}
}

func namesNoSetting(w word) bool { return !strings.Contains(w.text, "=") }

func namesSecretVariable(c *call) bool {
	return slices.ContainsFunc(c.operands, func(w word) bool { return SecretName(w.text) })
}
