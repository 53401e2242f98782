package programs

import (
	"slices"
	"strings"

	"approvalbot/core/policy/argv"
)

// versioned are the programs that print their version for --version, and load nothing of the project to do so.
// Yarn, pnpm, Maven and Gradle are missing because a project can choose the code that they start with.
const versioned = `node nodejs npm npx deno bun tsc python pypy pip uv poetry pipx conda ruby gem perl php java javac rustc cargo rustup
	gcc g++ cc c++ clang clang++ cmake ninja make git gh glab docker podman psql mysql sqlite redis-cli bash zsh curl wget
	jq rg swift ghc elixir julia Rscript`

// query is a form of a program that prints something and changes nothing. Any option that it does not list is refused.
type query struct {
	// command is the program and its subcommand.
	command          string
	switches, values string
	// optional options take a value only when it is attached.
	optional string
	// singleDash means that -name is one option, with any value after an equals sign.
	singleDash bool
	// operand says which operands are allowed. With none, there may be none.
	operand func(string) bool
	// yes and no are arguments after the command, separated by semicolons. A test holds the query to them.
	yes, no string
}

var queries = []query{
	{command: "date", switches: "-u -R --utc --rfc-email", values: "-d --date --rfc-3339", optional: "-I --iso-8601", operand: isDateFormat,
		yes: "; -u +%s; --date=yesterday +%F; -d yesterday; -Iseconds; --iso-8601=seconds", no: "-s 12:00; 01011200; -f /etc/shadow; --set=now"},
	{command: "sleep", operand: isDuration, yes: "2; 0.5s 1m", no: "infinity; $(x)"},
	{command: "seq", switches: "-w", operand: isDuration, yes: "1 10", no: "-f %s 1"},
	{command: "uname", switches: "-a -m -n -o -p -r -s -v --all", yes: "-sm", no: "-S name"},
	{command: "hostname", switches: "-f -s", yes: "; -s", no: "other; -F file"},
	{command: "whoami", yes: "", no: "x"},
	{command: "id", switches: "-u -g -G -n", operand: isName, yes: "-un; root", no: "-Z /x"},
	{command: "groups", yes: "", no: "-x"},
	{command: "nproc", switches: "--all", yes: "", no: "x"},
	{command: "arch", yes: "", no: "-x86_64 sh"},
	{command: "tty", yes: "", no: "x"},
	{command: "uptime", switches: "-p", yes: "", no: "/var/run/utmp"},
	{command: "free", switches: "-h -m -g", yes: "-h", no: "-s 1"},
	{command: "df", switches: "-h -k -P -T", operand: isPackagePath, yes: "-h; -h .", no: "--sync"},
	{command: "sw_vers", yes: "", no: "x"},
	{command: "lsb_release", switches: "-a -c -d -i -r -s", yes: "-a", no: "x"},
	{command: "getconf", operand: isName, yes: "_NPROCESSORS_ONLN", no: "-v x y"},
	{command: "node -v", yes: "", no: "x.js"},
	{command: "npm -v", yes: "", no: "install"},
	{command: "python -V", yes: "", no: "x.py"},
	{command: "ruby -v", yes: "", no: "x.rb"},
	{command: "php -v", yes: "", no: "x.php"},
	{command: "java -version", yes: "", no: "-jar x.jar"},
	{command: "go version", yes: "", no: "-m /usr/bin/x"},
	{command: "go env", operand: isGoSetting, yes: "GOPATH GOOS", no: "; -w GOFLAGS=-x; GOPROXY"},
	{command: "go list", singleDash: true, optional: "-m -json -deps -e -test -find", values: "-f -tags", operand: isPackagePath,
		yes: "; ./...; -m all; -f {{.Dir}} ./core; -json=Name .", no: "-toolexec=x -export .; -mod=mod; -m x.test/y@latest; -m -u all; ../other; /etc"},
	{command: "go doc", singleDash: true, optional: "-all -short -u", operand: isPackagePath, yes: "fmt.Println; -all ./core", no: "-http; x.test/y@v1"},
	{command: "npm ls", switches: npmListing, values: "--depth --omit", operand: isPackageName, yes: "; --depth=0; --depth 1 react; @types/node", no: "--prefix /etc; --logs-dir=x"},
	{command: "npm list", switches: npmListing, values: "--depth --omit", operand: isPackageName, yes: "--json", no: "--cache x"},
	{command: "npm explain", switches: "--json", operand: isPackageName, yes: "react", no: "../x"},
	{command: "npm root", switches: "-g", yes: "", no: "--prefix x"},
	{command: "pip list", switches: "-e -l --editable --local", values: "--format", yes: "; --format=json", no: "--outdated; --log x; --python ./x"},
	{command: "pip show", switches: "-f --files", operand: isName, yes: "numpy", no: "--log x numpy"},
	{command: "pip check", yes: "", no: "--log x"},
	{command: "gem list", switches: "--local", operand: isName, yes: "rails", no: "--remote"},
}

const npmListing = "-a -g -l -p --all --global --json --long --parseable"

// Harmless reports whether a call prints something and changes nothing, provided that its arguments are literal.
func Harmless(name string, args []string) bool {
	name = strings.TrimRight(name, "0123456789.")
	if len(args) == 1 && args[0] == "--version" {
		return listed(versioned, name)
	}
	return slices.ContainsFunc(queries, func(q query) bool {
		program, sub, hasSub := strings.Cut(q.command, " ")
		if !hasSub {
			return program == name && q.accepts(args)
		}
		return program == name && len(args) > 0 && args[0] == sub && q.accepts(args[1:])
	})
}

func (q *query) accepts(args []string) bool {
	spec := argv.Spec{
		Bool: strings.Fields(q.switches), Value: strings.Fields(q.values), Optional: strings.Fields(q.optional), SingleDash: q.singleDash, Exact: true,
	}
	operands := 0
	for t, fault := range spec.Scan(args) {
		if fault != "" || t.Flag == "" && (q.operand == nil || !q.operand(t.Value)) {
			return false
		}
		if t.Flag == "" {
			operands++
		}
	}
	// Without a name, go env prints every setting, and a proxy's address may hold a password.
	return operands > 0 || q.command != "go env"
}

const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

func isName(s string) bool       { return s != "" && strings.Trim(s, nameBytes) == "" }
func isDuration(s string) bool   { return s != "" && strings.Trim(s, "0123456789.smh") == "" }
func isDateFormat(s string) bool { return strings.HasPrefix(s, "+") }

func isGoSetting(s string) bool {
	return listed("GOPATH GOROOT GOOS GOARCH GOBIN GOCACHE GOMOD GOMODCACHE GOVERSION GOWORK GOFLAGS GOTOOLCHAIN CGO_ENABLED", s)
}

// isPackagePath accepts ./core/... and fmt.Println, but nothing that leaves the working folder or names a version.
func isPackagePath(s string) bool {
	return !slices.ContainsFunc(strings.Split(strings.TrimSuffix(s, "/"), "/"), func(part string) bool { return !isName(part) || part == ".." })
}

func isPackageName(s string) bool { return isPackagePath(strings.TrimPrefix(s, "@")) }
