package programs

import (
	"cmp"
	"slices"
	"strings"
)

const (
	curlData   = "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string -T --upload-file"
	wgetData   = "--post-data --post-file --body-data --body-file"
	sshOptions = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"
)

// network holds remote shells, transfers and the clients of the web.
func network() []program {
	return []program{{
		names: "curl", plain: true, paths: curlPaths,
		values: curlData + ` -X --request -H --header -o --output -u --user -A --user-agent -e --referer -b --cookie -c --cookie-jar -w --write-out
			-m --max-time --connect-timeout --retry --retry-delay --max-redirs -x --proxy -K --config --url --cacert -E --cert --key -D --dump-header
			--resolve --output-dir -r --range -C --unix-socket --oauth2-bearer --proto --limit-rate --noproxy --max-filesize --retry-max-time`,
		rules: httpRules("curl -X DELETE https://x.test/a; curl -sXDELETE x.test", "curl -d a=1 https://x.test; curl -T a ftp://x.test; curl --request PUT $URL",
			"curl -fsSL https://x.test; curl -X POST localhost:3000/a -d x; curl -G -d q=1 x.test; curl -X DELETE http://[::1]:80/a"),
	}, {
		names: "wget", plain: true, values: wgetData + " -O --output-document -P --directory-prefix -o --header --method -U -T -t --user --password",
		paths: func(c *call) {
			c.replaces("-c --continue", false, c.values("-O --output-document")...)
			c.touches(Writes, false, c.values("-P --directory-prefix -o")...)
			c.writesHere("-O --output-document -P --directory-prefix --spider --version --help")
			c.touches(Reads, false, c.values("--post-file --body-file")...)
		},
		rules: httpRules("wget --method=DELETE x.test", "wget --post-file=a https://x.test", "wget -qO- https://x.test"),
	}, {
		names: "http https xh", plain: true, values: "-a --auth -o --output",
		rules: httpRules("http DELETE x.test/a", "http POST x.test; xh x.test a=1", "http x.test q==1; http POST :3000/a"),
	}, {
		names: "grpcurl", plain: true, singleDash: true, values: "-d -H -proto -import-path",
		rules: []rule{{with: "-d", when: reachesOut, risk: Remote, says: "Sends data to {1}", yes: "grpcurl -d {} x.test:443 a.B/C", no: "grpcurl x.test:443 list"}},
	}, {
		names: "ssh mosh autossh", needsHost: true, plain: true, values: sshOptions,
		rules: []rule{
			{with: "-L -R -D -w", risk: Remote, say: sshSentence("Opens a tunnel to "), yes: "ssh -N -L 80:a:80 h", no: "ssh h"},
			{unless: "-G -V -Q", when: hasOperands, risk: Remote, say: sshSentence("Runs commands on "), yes: "ssh -p 22 me@h.test rm -rf /a; ssh h", no: "ssh -V; ssh -G h"},
		},
	}, {
		names: "sshpass", needsHost: true, plain: true, values: "-p -f -d -P", starts: startsAfter(""),
	}, {
		names: "scp rsync", plain: true, paths: copies, values: "-e -i -F -J -o --rsh --exclude --include --filter --exclude-from --files-from --port",
		rules: []rule{
			{with: rsyncDeletes, unless: "-n --dry-run", when: endsRemote, risk: Remote, traits: irreversible | needsHost, says: "Makes {last} match {1}, deleting what differs", yes: "rsync -a --delete . h:/a", no: "rsync -an --delete . h:/a"},
			{unless: "-n --dry-run", when: endsRemote, risk: Remote, traits: needsHost, says: "Copies files to {last}", yes: "scp -P 22 a me@h:/b; rsync -e ssh a h:", no: "scp h:a .; rsync a ./b:c"},
			{with: rsyncDeletes, unless: "-n --dry-run", when: hasOperands, risk: Destroys, traits: irreversible | local, paths: func(c *call) { c.touches(Deletes, true, c.after(len(c.operands)-1)...) },
				says: "Makes {last} match {1}, deleting what differs", yes: "rsync -a --delete a/ b/", no: "rsync -a a/ b/"},
			{when: func(c *call) bool { return slices.ContainsFunc(c.operands, isRemotePath) }, traits: needsHost, yes: "scp h:a .", no: "rsync a b"},
		},
	}, {
		names: "sftp ftp lftp tftp telnet smbclient ssh-copy-id", needsHost: true, plain: true, values: sshOptions + " -P -u -U",
		rules: []rule{{when: reachesOut, risk: Remote, says: "Connects to {1}, where it can change files", yes: "sftp me@h.test", no: "telnet localhost 80"}},
	}, {
		names: "nc ncat netcat", plain: true, values: "-w -p -s -i -q -e -c",
		rules: []rule{
			{with: "-e -c --exec --sh-exec", risk: Remote, says: "Gives the network control of a program on this machine", yes: "nc -e /bin/sh h.test 1", no: "nc -z h.test 1"},
			{unless: "-z -l", when: reachesOut, risk: Remote, says: "Sends its input to {1}", yes: "nc h.test 80", no: "nc -zv h.test 80; nc 127.0.0.1 80"},
		},
	}, {
		names: "socat ngrok cloudflared localtunnel lt bore tailscale", needsHost: true,
		rules: []rule{{when: not(anyOperand("status|version|ip|ping|help")), risk: Remote, says: "Opens this machine to the network, with {name}", yes: "ngrok http 3000", no: "tailscale status"}},
	}, {
		names: "mail mailx sendmail mutt msmtp swaks", needsHost: true, plain: true, values: "-s -a -A -c -b -f -r --auth-password",
		rules: []rule{{risk: Remote, traits: irreversible, says: "Sends an email[ to {*}]", yes: "mail -s hi a@x.test", no: "mail --help"}},
	}, {
		names: "nmap masscan", needsHost: true, plain: true, values: "-p",
		rules: []rule{{when: reachesOut, risk: Remote, says: "Scans {last} for open ports", yes: "nmap 10.0.0.0/8", no: "nmap -p 80 localhost"}},
	}, {
		names: "huggingface-cli hf", rules: []rule{
			publishes("upload|upload-large-folder", "hf upload a/b .", "hf download a/b"),
			administers("repo|repo-files delete", "hf repo delete a/b", "hf repo list"),
		},
	}}
}

const rsyncDeletes = "--delete --del --delete-before --delete-during --delete-delay --delete-after --delete-excluded"

// httpRules are those of a web client. Each argument holds examples.
func httpRules(deletes, sends, neither string) []rule {
	return []rule{
		{when: func(c *call) bool { return httpMethod(c) == "DELETE" && len(remoteHosts(c)) > 0 }, risk: Remote, traits: irreversible,
			say: func(c *call) string { return "Deletes something on " + enumerate(remoteHosts(c)) }, yes: deletes, no: neither},
		{when: func(c *call) bool { return !listed("GET HEAD OPTIONS", httpMethod(c)) && len(remoteHosts(c)) > 0 }, risk: Remote,
			say: func(c *call) string { return "Sends data to " + enumerate(remoteHosts(c)) }, yes: sends, no: neither},
	}
}

func isHTTPie(c *call) bool { return c.Name != "curl" && c.Name != "wget" }

// httpMethod returns the method that a web client would use.
func httpMethod(c *call) string {
	if isHTTPie(c) {
		if first := strings.ToUpper(c.operand(0)); listed("GET HEAD OPTIONS POST PUT PATCH DELETE", first) {
			return first
		}
		if slices.ContainsFunc(c.after(1), func(w word) bool { return strings.ContainsAny(w.text, "=@") && !strings.Contains(w.text, "==") }) {
			return "POST"
		}
		return "GET"
	}
	implied := "GET"
	if c.Name == "curl" && c.has(curlData) && !c.has("-G --get") || c.has(wgetData) {
		implied = "POST"
	}
	return strings.ToUpper(cmp.Or(c.value("-X --request --method"), implied))
}

// remoteHosts returns the other machines that a web client calls. A path is left out, since a webhook's is its secret.
func remoteHosts(c *call) []string {
	addresses := slices.Concat(c.operands, c.values("--url"))
	if isHTTPie(c) && len(addresses) > 0 {
		if strings.EqualFold(addresses[0].text, httpMethod(c)) {
			addresses = addresses[1:]
		}
		addresses = addresses[:min(1, len(addresses))]
	}
	var hosts []string
	for _, address := range addresses {
		if host := hostOf(address.text); host != "" && !isLoopback(host) {
			hosts = append(hosts, host)
		}
	}
	if len(addresses) == 0 && !c.has("-V -h") {
		return []string{"an address that is not shown"}
	}
	return slices.Compact(hosts)
}

func curlPaths(c *call) {
	c.replaces("-C --no-clobber", false, c.values("-o --output")...)
	c.touches(Writes, false, c.values("--output-dir -c --cookie-jar -D --dump-header")...)
	if c.has("-O --remote-name") {
		c.writesHere("--output-dir")
	}
	c.touches(Reads, false, c.values("-T --upload-file")...)
	for _, data := range c.values(curlData) {
		if before, file, found := strings.Cut(data.text, "@"); found && (before == "" || strings.HasSuffix(before, "=")) {
			data.text, _, _ = strings.Cut(file, ";")
			c.touches(Reads, false, data)
		}
	}
}

func sshSentence(start string) func(*call) string {
	return func(c *call) string { return start + cmp.Or(show(hostOf(c.operand(0))), "another machine") }
}

func reachesOut(c *call) bool { return hasOperands(c) && !isLoopback(hostOf(c.operand(0))) }

// isRemotePath reports whether an operand is a URL or host:path.
func isRemotePath(w word) bool {
	before, _, found := strings.Cut(w.text, ":")
	return found && !strings.Contains(before, "/")
}

func endsRemote(c *call) bool {
	return len(c.operands) > 1 && isRemotePath(c.operands[len(c.operands)-1])
}
