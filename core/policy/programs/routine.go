package programs

import "strings"

const (
	// routineJobs are the names under which build tools do what is safe to repeat.
	routineJobs = "test tests build check lint fmt format vet clippy bench compile typecheck verify coverage"
	// checkers do nothing but test or check a project.
	checkers = "pytest unittest mypy ruff flake8 pylint pyright jest vitest mocha tsc eslint rspec rubocop phpunit ctest golangci-lint shellcheck"
)

// RoutinePrefix returns how many leading arguments name a routine job, such as testing or building. It knows only
// jobs that are safe to repeat. The caller passes "" for an argument that the shell would expand.
func RoutinePrefix(name string, args []string) (n int, ok bool) {
	var leading [2]string
	copy(leading[:], args)
	first, second := leading[0], leading[1]
	if listed(checkers, name) {
		return 0, true
	}
	if InterpreterNamed(name) == &python {
		return 2, first == "-m" && listed(checkers, second)
	}
	switch name {
	case "git":
		return 1, listed("status diff log show blame add commit", first)
	case "npm", "pnpm", "yarn", "bun":
		if first == "run" {
			job, _, _ := strings.Cut(second, ":")
			return 2, listed(routineJobs, job)
		}
		return 1, listed(routineJobs, first)
	case "npx", "bunx":
		return 1, listed(checkers, first)
	case "uv", "poetry", "bundle":
		return 2, (first == "run" || first == "exec") && listed(checkers, second)
	case "go", "cargo", "swift", "make", "just", "task", "deno", "dotnet", "mvn", "mvnw", "gradle", "gradlew", "bazel",
		"mix", "rake", "zig", "dart", "flutter", "stack", "cabal", "sbt", "composer", "meson", "ninja":
		return 1, listed(routineJobs, first)
	}
	return 0, false
}

// IsPackageManager reports whether a program can start a project's scripts or the programs of its packages.
func IsPackageManager(name string) bool {
	return listed("npm npx pnpm pnpx yarn bunx uv uvx poetry pipenv bundle", name)
}

// ManagesPackages reports whether a subcommand is the manager's own work, and no script of the project.
func ManagesPackages(sub string) bool {
	return listed(`install i ci add remove rm uninstall update up upgrade publish pack list ls why outdated audit info view
		init link unlink config cache store prune dedupe login logout whoami version help fmt lint`, sub)
}

// RunsOnlyItself reports whether a call is known to run no code that it finds in the working folder, apart from what
// git's own configuration names.
func RunsOnlyItself(name string, args []string) bool {
	c := parse(Call{Name: name, Args: args})
	switch name {
	case "docker", "podman":
		return c.takeSubcommand("push|pull|ps|logs|images|inspect|tag|login|logout|info|version|stop|start|rm|rmi")
	case "git":
		return !c.has("-c --config-env --exec-path --receive-pack --upload-pack --exec -x") &&
			c.takeSubcommand("push|pull|fetch|clone|ls-remote|remote|status|log|diff|show|add|commit|tag|branch|rev-parse")
	case "gh", "glab":
		return !c.takeSubcommand("extension|ext|alias")
	case "ssh", "scp", "sftp":
		return !c.has("-o -F -S")
	case "kubectl":
		return !c.has("--kubeconfig")
	}
	return Harmless(name, args) || listed(`aws gcloud az curl wget twine cd pwd echo printf true false test cat head tail wc cut tr uniq
		grep jq ls mkdir cp mv rm touch tee basename dirname`, name)
}
