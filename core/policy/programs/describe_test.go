package programs

import (
	"fmt"
	"strings"
	"testing"
)

func TestACallIsDescribedThroughWhatStartsIt(t *testing.T) {
	for command, want := range map[string]string{
		"git push --force origin main":                     "Overwrites main on origin",
		"git -c alias.p=push p -f up HEAD:refs/heads/main": "Overwrites main on up",
		"python3.12 -u -m pip install a b c d":             "Installs a, b, c and 1 more with pip",
		"python manage.py flush":                           "Deletes data in the application's database: manage.py flush",
		"php artisan migrate:fresh":                        "Deletes data in the application's database: artisan migrate:fresh",
		"npx -y wrangler@latest deploy":                    "Deploys or changes something with wrangler: deploy",
		"uv run --frozen python -m twine upload a.whl":     "Publishes a.whl to a registry",
		"bundle exec rails db:drop":                        "Deletes data in the application's database: rails db:drop",
		"sshpass -p pw ssh me@h.test ls":                   "Runs commands on h.test",
		"aws s3 rm s3://a/b":                               "Deletes s3://a/b from S3",
		"python -mpip install a":                           "Installs a with pip",
		"aws-vault exec p -- aws s3 rb s3://a":             "Deletes s3://a from S3",
		"direnv exec . git push":                           "Pushes this branch to the remote",
		"tmux new -d -s a 'git push -f'":                   "Overwrites this branch on the remote",
		"screen -dm rm -rf src":                            "Deletes src, with everything inside",
		"nix develop -c npm publish":                       "Publishes the package to a registry",
		"git submodule foreach git clean -fd":              "Deletes untracked files",
		"git rebase --exec 'git push' main":                "Pushes this branch to the remote",
		"bash scripts/deploy.sh":                           "Runs the project's script deploy.sh",
		"bash -n deploy.sh":                                "",
		"git log -- rm -r":                                 "",
		"python x.py -m pip install a":                     "",
		"python -m pytest -k install":                      "",
		"echo git push --force":                            "",
		"git commit -m 'rm -rf, then git push'":            "",
		"npm run test -- --grep publish":                   "",
	} {
		if got := Describe(example(command)).Says; got != want {
			t.Errorf("%s\n got %q\nwant %q", command, got, want)
		}
	}
}

func TestStatementsAreReadFromTheInput(t *testing.T) {
	for input, want := range map[string]Risk{"begin;\ndrop table a;": Destroys, "select * from a where b = 'drop it'": NoRisk} {
		if got := Describe(Call{Name: "psql", Args: []string{"app"}, Input: input}).Risk; got != want {
			t.Errorf("%q has risk %d, want %d", input, got, want)
		}
	}
}

func TestASentenceHoldsNoSecretThatMaskingWouldMiss(t *testing.T) {
	for _, command := range []string{
		"git push https://me:hunter2@x.test/a main", "curl -d a https://hooks.x.test/services/hunter2", "gcloud sql users set-password --password hunter2",
		"heroku config:set A=hunter2", "kubectl create secret generic a --from-literal a=hunter2", "kubectl set env deploy/a B=hunter2",
		"pip install https://x.test/a?sig=hunter2", "psql postgres://me:hunter2@db.test/a -f a.sql", "vault kv put a/b hunter2",
		"pip install " + strings.Repeat("a", 75) + "hunter2",
	} {
		if says := Describe(example(command)).Says; says == "" || strings.Contains(says, "hunt") {
			t.Errorf("%s says %q", command, says)
		}
	}
}

func TestPathsSayWhatIsReadWrittenAndDeleted(t *testing.T) {
	for command, want := range map[string]string{
		"rm -f a ../b": "delete a, delete ../b", "rm -r a": "delete a/**", "cp -r a b /c": "read a/**, read b/**, write /c/**",
		"cp -t /c a": "read a, write /c", "mv a ~/b": "delete a/**, write ~/b", "ln -s /etc/a b": "write b", "tee -a /etc/a": "write /etc/a",
		"sed -i s/a/b/ c": "write c", "sed -i.bak -e s/a/b/ c": "write c", "sed -i '' s/a/b/ c": "write c", "sed -n 1p c": "read c",
		"perl -pi -e s/a/b/ c": "write c", "dd if=a of=/b": "read a, write /b", "chmod -R u+w a": "write a/**", "chmod -x a": "write a",
		"tar czf /a.tgz b": "write /a.tgz, read b/**", "tar -xf a.tgz -C /b": "write /b/**", "find /a b -delete": "delete /a/**, delete b/**",
		"curl -o /a -F f=@.env x.test": "write /a, read .env", "scp ~/.ssh/id h:": "read ~/.ssh/id", "grep -rn x ~/.aws": "read ~/.aws/**",
		"grep .env a": "read a", "git clean -fdx": "delete ./**", "git clone https://x.test/a /b": "write /b/**", "uv run rm a": "delete a",
	} {
		call := example(command)
		var got []string
		for _, p := range Describe(call).Paths {
			got = append(got, fmt.Sprint([]string{"read", "write", "delete"}[p.Use], " ", p.Text, map[bool]string{true: "/**"}[p.Tree]))
			if p.Arg >= 0 && !strings.Contains(call.Args[p.Arg], p.Text) {
				t.Errorf("%s: argument %d does not hold %s", command, p.Arg, p.Text)
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %s", command, got, want)
		}
	}
}

func TestOnlyKnownCallsRunNothingOfTheProject(t *testing.T) {
	for command, want := range map[string]bool{
		"git push origin": true, "docker push a": true, "gh pr create": true, "git -c core.sshCommand=./x push": false,
		"docker build .": false, "npm publish": false, "make deploy": false, "ssh -o ProxyCommand=./x h": false,
	} {
		if call := example(command); RunsOnlyItself(call.Name, call.Args) != want {
			t.Errorf("%s: want %v", command, want)
		}
	}
}

func FuzzAnyArgumentsAreDescribed(f *testing.F) {
	for _, table := range tables() {
		for _, p := range table {
			for _, r := range p.rules {
				first, _, _ := strings.Cut(r.yes, ";")
				f.Add(first)
			}
		}
	}
	f.Fuzz(func(t *testing.T, command string) {
		words := strings.Split(command, " ")
		for n := 1; n <= len(words); n++ {
			effect := Describe(Call{Name: words[0], Args: words[1:n]})
			if (effect.Risk == NoRisk) != (effect.Says == "") || Harmless(words[0], words[1:n]) && effect.Risk != NoRisk {
				t.Errorf("%q: %+v", words[:n], effect)
			}
			Readings(words[0], words[1:n])
		}
	})
}

func BenchmarkDescribe(b *testing.B) {
	calls := map[string]Call{"git push": example("git -C lib push --force origin main"), "unknown": example("pytest -x tests")}
	for _, shape := range [][2]string{{"git push", "-o a b"}, {"git", "--x a"}, {"gcloud", "--x a"}, {"docker run", "-v a"}, {"psql", "-c a"}, {"curl", "-d a b"}, {"rm", "-f a"}, {"npm", "--x a"}} {
		calls["256 KiB of "+shape[0]] = example(shape[0] + strings.Repeat(" "+shape[1], 256<<10/(len(shape[1])+1)))
	}
	for name, call := range calls {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Describe(call)
			}
		})
	}
	b.Run("building the table", func(b *testing.B) {
		for b.Loop() {
			indexByName()
		}
	})
}
