package programs

import (
	"slices"
	"strings"
)

// shipJobs are the names under which a project's own scripts send it somewhere.
const shipJobs = "deploy|deploy-*|deploy:*|deploy_*|publish|publish-*|publish:*|release:publish"

// installs is the rule for a package manager's subcommands that fetch and install.
func installs(sub, yes, no string) rule {
	return rule{sub: sub, unless: "--dry-run", risk: Installs, says: "Installs {*|the project's dependencies} with {name}", yes: yes, no: no}
}

// installsByDefault is installs for the managers that do so when they are given no subcommand.
func installsByDefault(yes, no string) rule {
	r := installs("", yes, no)
	r.when = func(c *call) bool { return listed("yarn bundle", c.Name) && !hasOperands(c) && !c.has("-v -h") }
	return r
}

// uninstalls is the rule for the subcommands that remove a package from outside the project.
func uninstalls(sub, yes, no string) rule {
	return rule{sub: sub, risk: System, says: "Removes the package {*} with {name}", yes: yes, no: no}
}

// publishes is the rule for a package manager's subcommands that upload to a registry.
func publishes(sub, yes, no string) rule {
	return rule{sub: sub, unless: "--dry-run", risk: Remote, traits: irreversible | needsHost, says: "Publishes {1|the package} to a registry", yes: yes, no: no}
}

// administers is the rule for the subcommands that change a registry in other ways.
func administers(sub, yes, no string) rule {
	return rule{sub: sub, risk: Remote, traits: irreversible | needsHost, says: "Changes a package on its registry: {sub}[ {1}]", yes: yes, no: no}
}

// signsIn is the rule for the subcommands that store or drop a login.
func signsIn(sub, yes, no string) rule {
	return rule{sub: sub, risk: System, traits: needsHost, says: "Changes who {name} is signed in as", yes: yes, no: no}
}

// packageManagers holds the package managers of languages and systems, their registries, and the task runners.
func packageManagers() []program {
	return []program{{
		names: "npm pnpm yarn bun cnpm",
		aliases: `a=add pub=publish i=install in=install ins=install inst=install isntall=install clean-install=ci it=install-test cit=install-ci-test
			up=update udpate=update un=uninstall rm=uninstall r=uninstall run-script=run x=exec adduser=login dist-tags=dist-tag ln=link`,
		values: "--prefix -C --dir --cwd --workspace --filter -F --registry --tag --access --otp --omit --include --loglevel --userconfig --cache --package",
		switches: `-g -D -P -O -E -S -s -y -r -d -f -q --global --save --save-dev --save-exact --save-optional --no-save --dev --exact --silent --quiet
			--yes --force --production --legacy-peer-deps --ignore-scripts --frozen-lockfile --no-audit --no-fund --recursive --workspaces --no`,
		starts: startsPackageTool,
		rules: []rule{
			publishes("publish", "npm publish; pnpm -r publish; npm --workspace a publish --tag next", "npm publish --dry-run; npm run build"),
			publishes("npm publish", "yarn npm publish", "yarn npm info"),
			publishes("workspace|workspaces ** publish", "yarn workspace a publish", "yarn workspace a test"),
			administers("unpublish|deprecate", "npm unpublish a@1", "npm view a"),
			administers("owner|access|dist-tag|team|org|token add|rm|set|grant|revoke|create|destroy", "npm dist-tag add a@1 latest", "npm dist-tag ls"),
			signsIn("login|logout", "npm adduser", "npm whoami"),
			{sub: "config|get", when: namesToken, risk: Credential, says: "Reads or stores a registry's token", yes: "npm config get //r.test/:_authToken", no: "npm config get registry"},
			{sub: "config set|delete|edit", risk: System, says: "Changes your settings for {name}", yes: "npm config set registry x", no: "npm config list"},
			{sub: "install|add|update|upgrade|link", with: "-g --global", risk: Installs, says: "Installs {*|this package} for the whole machine",
				yes: "npm i -g typescript", no: "npm i typescript; npm ls -g"},
			{sub: "uninstall|remove", with: "-g --global", risk: System, says: "Removes {*} from the whole machine", yes: "npm rm -g a", no: "npm rm a"},
			installs("install|ci|add|update|upgrade|install-test|install-ci-test", "npm install; npm i -D a b; pnpm --filter web add a; npm ci", "npm install --dry-run; npm run install; npm ls"),
			installs("global|workspace ** add", "yarn global add a; yarn workspace web add a", "yarn global list"),
			{sub: "link", risk: Installs, says: "Links {*|this package} into the machine's packages", yes: "npm link", no: "npm pack"},
			{sub: "audit fix", risk: Installs, says: "Installs newer versions of dependencies", yes: "npm audit fix --force", no: "npm audit"},
			installsByDefault("yarn; yarn --frozen-lockfile", "yarn test; yarn -v; npm"),
			{sub: "dlx|create|init", unless: "--scope", when: hasOperands, risk: Installs, says: "Downloads {1} and runs it", yes: "pnpm dlx a; npm create vite@latest", no: "npm init -y"},
			{sub: "exec", when: npmFetches, risk: Installs, traits: unlessInstalled, says: "Downloads {1} and runs it", yes: "npm exec cowsay; bun x cowsay", no: "pnpm exec cowsay; npm exec tsc"},
			{sub: "run release|" + shipJobs, risk: Remote, traits: needsHost, says: "Runs the project's job: {name} {sub}", yes: "npm run deploy; pnpm run publish:npm", no: "npm run test deploy"},
			{sub: "deploy|deploy:*", risk: Remote, traits: needsHost, says: "Runs the project's job: {name} {sub}", yes: "yarn deploy", no: "yarn build"},
		},
	}, {
		names: "npx bunx pnpx", plain: true, values: "-p --package -c --call", starts: startsCalled(""),
		rules: []rule{
			{with: "-p --package", when: optionComesFirst("-p --package"), risk: Installs, says: "Downloads {-p --package} and runs it", yes: "npx -p typescript tsc", no: "npx tsc -p ."},
			{unless: "--no --no-install --offline", when: fetchesTool, risk: Installs, traits: unlessInstalled, says: "Downloads {1} and runs it",
				yes: "npx cowsay; npx -y tsc@latest", no: "npx tsc --noEmit; npx --no-install cowsay"},
		},
	}, {
		names: "deno", rules: []rule{
			installs("install|add|upgrade", "deno add npm:a", "deno test"),
			publishes("publish", "deno publish", "deno publish --dry-run"),
			{sub: "run", when: anyOperand("http*|npm:*|jsr:*"), risk: Installs, says: "Downloads {1} and runs it", yes: "deno run https://x.test/a.ts", no: "deno run a.ts"},
		},
	}, {
		names: "pip", values: pipValues, switches: pipSwitches,
		rules: []rule{
			{sub: "install", unless: "--dry-run", risk: Installs, say: pipSentence, yes: "pip install a==1; pip3 -q install -e .; pip install -r dev.txt", no: "pip list; pip show install"},
			{sub: "download|wheel", risk: Installs, says: "Downloads {*|packages} and runs their build code", yes: "pip download a", no: "pip freeze"},
			uninstalls("uninstall", "pip uninstall -y a", "pip check"),
			{sub: "config set|unset", risk: System, says: "Changes your settings for pip", yes: "pip config set global.index-url x", no: "pip config list"},
		},
	}, {
		names: "uv poetry pipenv pdm hatch rye pixi flit maturin", values: pipValues + " --with --project --directory -C --group -G --extra --package",
		switches: pipSwitches + " --dev --frozen --locked --no-sync --all-extras --system", starts: startsAfter("run"),
		rules: []rule{
			publishes("publish|upload", "uv publish; poetry publish --build", "poetry build"),
			{sub: "pip install|sync", unless: "--dry-run", risk: Installs, say: pipSentence, yes: "uv pip install a", no: "uv pip list"},
			installs("install|add|sync|update", "uv add a; poetry install", "uv lock; uv run pytest"),
			installs("tool|self|python|global install|run|add|update|upgrade", "uv tool install ruff", "uv tool list"),
			uninstalls("pip|tool uninstall", "uv pip uninstall a", "uv remove a"),
			{sub: "run", with: "--with", risk: Installs, says: "Downloads {--with} and runs it", yes: "uv run --with a x.py", no: "uv run x.py"},
		},
	}, {
		names: "uvx", plain: true, values: "--from --with --python -p", starts: startsAfter(""),
		rules: []rule{{when: hasOperands, risk: Installs, says: "Downloads {1} and runs it", yes: "uvx ruff check", no: "uvx --version"}},
	}, {
		names: "pipx", starts: startsAfter("run"),
		rules: []rule{installs("install|run|inject|upgrade|upgrade-all|reinstall", "pipx install a", "pipx list"), uninstalls("uninstall*", "pipx uninstall a", "pipx list")},
	}, {
		names: "twine", values: "-r --repository -u -p --repository-url", rules: []rule{publishes("upload", "twine upload dist/*", "twine check dist/*")},
	}, {
		names: "conda mamba micromamba", values: "-n --name -c --channel -p --prefix -f --file", switches: "-y --yes -q --all --no-capture-output", starts: startsAfter("run"),
		rules: []rule{
			installs("install|create|update|upgrade", "conda install -y -c x a", "conda list"),
			installs("env create|update", "conda env create -f e.yml", "conda env list"),
			{sub: "** remove|uninstall", risk: System, says: "Removes {*|an environment} with {name}", yes: "conda env remove -n a", no: "conda info"},
		},
	}, {
		names: "go", singleDash: true, values: "-C -tags -ldflags -o -run", switches: "-u -v -x -t -race -w",
		rules: []rule{
			{sub: "install|run", when: fetchesModule, risk: Installs, says: "Downloads {1} and builds it to run", yes: "go install x.test/a@latest; go run x.test/a@v1", no: "go run . a@x.test; go test ./..."},
			{sub: "install", risk: Installs, says: "Installs {*|this program} in your Go folder", yes: "go install ./cmd/a", no: "go build ./cmd/a"},
			{sub: "build", paths: func(c *call) { c.touches(Writes, false, c.values("-o")...) }, yes: "go build -o a", no: "go run . -o a"},
			installs("get", "go get -u x.test/a", "go mod tidy"),
			{sub: "env", with: "-w -u", risk: System, says: "Changes your settings for Go", yes: "go env -w GOFLAGS=-x", no: "go env GOPATH"},
		},
	}, {
		names: "cargo", values: "-C -Z --config --color --manifest-path -p --package -F --features --token --registry --version --vers --path",
		switches: "-q -v --quiet --verbose --locked --offline --frozen --force --dev",
		rules: []rule{
			publishes("publish|release", "cargo publish; cargo +nightly publish -p a", "cargo publish --dry-run"),
			{sub: "owner", with: "-l --list", traits: needsHost, yes: "cargo owner --list", no: "cargo owner --add a"},
			administers("yank|owner", "cargo yank a@1", "cargo search a"),
			signsIn("login|logout", "cargo login", "cargo build"),
			installs("install|add|binstall", "cargo add serde", "cargo test install"),
			uninstalls("uninstall", "cargo uninstall a", "cargo remove a"),
		},
	}, {
		names: "gem", values: "-v --version", rules: []rule{
			publishes("push", "gem push a.gem", "gem build"),
			administers("yank|owner", "gem yank a -v 1", "gem list"),
			installs("install|i|update", "gem install rails", "gem env"),
			uninstalls("uninstall|cleanup", "gem uninstall a", "gem which a"),
		},
	}, {
		names: "bundle bundler", starts: startsAfter("exec"), rules: []rule{installs("install|add|update", "bundle install", "bundle exec rspec"), installsByDefault("bundle", "bundle -v; bundle list")},
	}, {
		names: "composer", values: "-d --working-dir", switches: "--dev", rules: []rule{
			installs("install|i|require|update|create-project|global", "composer require --dev a/b", "composer show"),
		},
	}, {
		names: "dotnet nuget", values: "-k --api-key -s --source", switches: "-g --global", rules: []rule{
			publishes("** push", "dotnet nuget push a.nupkg", "dotnet publish"),
			administers("nuget delete", "dotnet nuget delete a 1.0", "dotnet nuget list source"),
			installs("add ** package", "dotnet add package A; dotnet add a.csproj package A", "dotnet add reference a"),
			installs("tool|workload install|update", "dotnet tool install -g a", "dotnet build"),
			{sub: "ef database drop", risk: Destroys, traits: irreversible, says: "Drops the application's database", yes: "dotnet ef database drop", no: "dotnet ef migrations list"},
		},
	}, {
		names: "mvn mvnw gradle gradlew sbt lein", plain: true, values: "-f -s -P -pl -x -p -D",
		rules: []rule{{unless: "--dry-run -m", when: uploadsArtifact, risk: Remote, traits: irreversible | needsHost, says: "Publishes the project to a repository",
			yes: "mvn clean deploy; gradlew :lib:publish; mvn release:perform", no: "mvn install; gradle publishToMavenLocal; gradle build -x publish"}},
	}, {
		names: "dart flutter pod mix cabal stack opam luarocks cpan cpanm vcpkg conan vsce ovsx lerna changeset", rules: []rule{
			publishes("publish|hex.publish|upload", "vsce publish; mix hex.publish; lerna publish", "mix test; lerna run build"),
			publishes("pub|trunk publish|push", "dart pub publish; pod trunk push", "dart pub deps"),
			installs("install|update|deps.get", "pod install; cabal install a", "cabal build"),
			installs("pub add|get|upgrade|global", "flutter pub add a", "flutter test"),
			{sub: "ecto.drop|ecto.reset", risk: Destroys, traits: irreversible, says: "Drops the application's database", yes: "mix ecto.reset", no: "mix ecto.migrate"},
		},
	}, {
		names: "semantic-release release-it np goreleaser",
		rules: []rule{{unless: "--dry-run -d --snapshot --preview", when: not(anyOperand("check|build|init")), risk: Remote, traits: irreversible | needsHost,
			says: "Publishes a release", yes: "semantic-release; goreleaser release", no: "goreleaser release --snapshot; goreleaser check"}},
	}, {
		names: "make gmake ninja meson just task mage invoke", plain: true, values: "-C -f -I -o -W -d --directory --file",
		rules: []rule{
			{unless: "-n --dry-run --just-print", when: anyOperand(shipJobs), risk: Remote, traits: needsHost, says: "Runs the project's job {*}",
				yes: "make deploy; make -C web build deploy-prod; just publish", no: "make test; make -n deploy; make -C deploy"},
			{unless: "-n --dry-run", when: anyOperand("install|uninstall"), risk: Installs, says: "Runs the project's job {*}", yes: "make install", no: "make build"},
		},
	}, {
		names: "cmake", rules: []rule{{with: "--install", risk: Installs, says: "Installs what was built in {1}", yes: "cmake --install build", no: "cmake --build build"}},
	}, {
		names: "rustup nvm fnm volta pyenv rbenv asdf mise sdk corepack playwright code", starts: afterDashes,
		rules: []rule{
			{sub: "install|update|upgrade|enable|install-deps", risk: Installs, says: "Installs tools for your account: {name} {sub}[ {rest}]",
				yes: "rustup update; nvm install 22; playwright install chromium", no: "nvm use 22; playwright test"},
			installs("toolchain|component|target|plugin|self add|install|update", "rustup component add clippy", "rustup show"),
			installs("npm|pnpm|yarn install|i|add", "corepack pnpm install", "corepack pnpm test"),
			{with: "--install-extension", risk: Installs, says: "Installs the editor extension {--install-extension}", yes: "code --install-extension a.b", no: "code ."},
		},
	}, {
		names:  "apt apt-get aptitude dnf yum microdnf zypper apk brew port snap flatpak nix-channel choco winget scoop pkg",
		values: "-o -t -c", switches: "-y -q -f --yes --assume-yes --no-install-recommends --no-cache --cask --classic --quiet",
		rules: []rule{
			{sub: "install|in|add|reinstall|upgrade|dist-upgrade|full-upgrade|build-dep|groupinstall|bundle|tap|refresh", unless: "-s --simulate --dry-run", risk: Installs,
				says: "Installs {*|updates} on this machine, with {name}", yes: "apt-get -y install jq; brew install --cask a; apk add --no-cache a", no: "apt list; apt-get -s install a; brew info a"},
			{sub: "remove|rm|purge|autoremove|uninstall|erase|del", unless: "-s --simulate --dry-run", risk: System,
				says: "Removes {*|unused packages} from this machine", yes: "apt purge a", no: "apt search a"},
			{sub: "update", when: updatesPackages, risk: Installs, says: "Installs {*|updates} on this machine, with {name}", yes: "dnf update", no: "apt-get update"},
			{sub: "services start|stop|restart", risk: System, traits: needsHost, says: "Changes a service of this machine: {sub} {*}", yes: "brew services stop redis", no: "brew services list"},
		},
	}, {
		names: "nix nix-shell", plain: true, values: "-c --command --run", starts: startsOption("-c --command --run", "develop"),
		rules: []rule{{when: func(c *call) bool {
			return c.has("-p --packages") || anyOperand("install|add|upgrade|nixpkgs#*|github:*")(c)
		}, risk: Installs,
			says: "Downloads {last} with Nix", yes: "nix profile install nixpkgs#a; nix-shell -p a", no: "nix build; nix-shell"}},
	}, {
		names: "dpkg rpm nix-env", plain: true,
		rules: []rule{{with: "-i -U -r -P -e --install --upgrade --remove --purge --erase --uninstall", unless: "-q --query", risk: Installs,
			says: "Installs or removes {*} on this machine", yes: "dpkg -i a.deb; rpm -Uvh a.rpm", no: "dpkg -l; rpm -qi a"}},
	}, {
		names: "pacman yay paru", plain: true,
		rules: []rule{{with: "-S -U -R --sync --upgrade --remove", when: pacmanChanges, risk: Installs,
			says: "Installs or removes {*|updates} on this machine", yes: "pacman -Syu; pacman -Rns a", no: "pacman -Ss a; pacman -Qi a"}},
	}}
}

const (
	pipValues = `-r --requirement -e --editable -c --constraint -i --index-url --extra-index-url -f --find-links -t --target --prefix
		--python --cache-dir --proxy --log --timeout --no-binary --only-binary --trusted-host`
	pipSwitches = `-q -v -U -y -I --quiet --verbose --upgrade --user --yes --pre --no-deps --no-cache-dir --force-reinstall --no-build-isolation
		--break-system-packages --isolated --no-input --disable-pip-version-check --ignore-installed`
)

func pipSentence(c *call) string {
	what := slices.Concat(texts(c.operands), texts(c.values("-e --editable")))
	for i, name := range what {
		if name == "." {
			what[i] = "this project"
		}
	}
	for _, list := range c.values("-r --requirement") {
		what = append(what, "what "+list.text+" lists")
	}
	if len(what) == 0 {
		what = []string{"packages"}
	}
	return "Installs " + enumerate(what) + " with " + c.Name
}

func not(condition func(*call) bool) func(*call) bool {
	return func(c *call) bool { return !condition(c) }
}

// optionComesFirst returns a condition: the option is the runner's own, and not one of the program that it starts.
func optionComesFirst(names string) func(*call) bool {
	return func(c *call) bool {
		values := c.values(names)
		return len(values) > 0 && (len(c.words) == 0 || values[0].index < c.words[0].index)
	}
}

// startsPackageTool also finds a tool that stands in a script's place, as in yarn prisma.
func startsPackageTool(c *call) (word, bool) {
	const tools = "prisma drizzle-kit knex sequelize typeorm wrangler vercel netlify firebase supabase cdk serverless sst rimraf playwright lerna changeset"
	if (c.takeSubcommand("run") || c.takeSubcommand("")) && listed(tools, c.operand(0)) {
		return c.operands[0], true
	}
	return startsCalled("exec|dlx")(c)
}

// startsCalled finds the program after a subcommand, or the shell text that -c gives in its place.
func startsCalled(sub string) func(*call) (word, bool) {
	return func(c *call) (word, bool) {
		texts := c.values("-c --call")
		if len(texts) > 0 && c.takeSubcommand(sub) && (!hasOperands(c) || texts[0].index <= c.operands[0].index) {
			return texts[0], true
		}
		return startsAfter(sub)(c)
	}
}

// fetchesTool leaves out the tools that a project which uses them has installed.
func fetchesTool(c *call) bool {
	return hasOperands(c) && !listed(checkers, c.operand(0)) && !listed("prettier biome vite next playwright tsx ts-node webpack turbo nx", c.operand(0))
}

func npmFetches(c *call) bool    { return c.Name != "pnpm" && c.Name != "yarn" && fetchesTool(c) }
func fetchesModule(c *call) bool { return strings.Contains(c.operand(0), "@") }

func namesToken(c *call) bool {
	return slices.ContainsFunc(c.operands, func(w word) bool {
		return strings.Contains(strings.ToLower(w.text), "auth") && !strings.Contains(w.text, "author")
	})
}

func uploadsArtifact(c *call) bool {
	return slices.ContainsFunc(c.operands, func(w word) bool {
		goal := w.text[strings.LastIndexByte(w.text, ':')+1:]
		return fits("deploy|deploy-file|perform|publish*|uploadArchives|jib", goal) && !strings.Contains(goal, "Local")
	})
}

// updatesPackages tells the managers for which update installs from those for which it only fetches the index.
func updatesPackages(c *call) bool { return listed("dnf yum microdnf zypper flatpak scoop", c.Name) }

func pacmanChanges(c *call) bool { return !c.has("-S") || !c.has("-s -i -l -g -p") }
