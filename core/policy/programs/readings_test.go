package programs

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "approvalbot/internal/seeded"
)

func TestARestrictingRuleSeesTheSubcommand(t *testing.T) {
	for _, c := range []struct {
		command, rule string
		want          bool
	}{
		{"git -C . push", `^push\b`, true},
		{"git --no-pager commit", `^commit( |$)`, true},
		{"git -c a=b --git-dir=.git --work-tree . push --force", `^push --force`, true},
		{"git --an-option-of-next-year x push", `^push\b`, true},
		{"git --an-option-of-next-year push", `^push\b`, true},
		{"git push -f origin main", `^push origin main`, true},
		{"git -c alias.p=push p origin", `^push origin`, true},
		{"git -C push status", `^push\b`, false},
		{"git log --grep commit", `^commit( |$)`, false},
		{"git --no-pager log --grep commit", `^commit( |$)`, false},
		{"git stash push", `^push\b`, false},
		{"kubectl -n prod delete pod a", `^delete pod`, true},
		{"aws --profile p s3 --region r rm s3://a", `^s3 rm`, true},
		{"docker -H tcp://a compose -f a.yml down", `^compose down`, true},
		{"cargo +nightly publish", `^publish`, true},
		{"terraform -chdir=prod destroy", `^destroy`, true},
		{"npm --silent run publish", `^publish`, false},
		{"make -j 4 A=1 deploy", `^deploy`, true},
		{"redis-cli -p 6380 flushall", `^flushall`, true},
		{"make test deploy.o", `^deploy`, false},
		{"svn ci", `^commit`, true},
		{"inhouse -v --env prod db --url x drop", `^db drop`, true},
		{"inhouse --pair a b drop", `^drop`, true},
		{"inhouse -- drop", `^drop`, true},
		{"inhouse list --name drop", `^drop`, false},
	} {
		call := example(c.command)
		readings, complete := Readings(call.Name, call.Args)
		if got := slices.ContainsFunc(readings, regexp.MustCompile(c.rule).MatchString); got != c.want || !complete {
			t.Errorf("%s against %s: got %v from %q, complete %v", c.command, c.rule, got, readings, complete)
		}
	}
}

func TestNoOptionsHideASubcommand(t *testing.T) {
	options := []string{"-C dir", "-c a=b", "--flag", "--name value", "--name=value", "-xvalue", "--path ./a/b"}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"git", "gh", "inhouse"}).Draw(t, "program")
		some := func() string {
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom(options), 0, 4).Draw(t, "options"), " ")
		}
		call := example(name + " " + some() + " first " + some() + " second --last")
		readings, complete := Readings(call.Name, call.Args)
		if complete && !slices.Contains(readings, "first second --last") {
			t.Fatalf("%q is read as %q", call.Args, readings)
		}
	})
}

func TestTooManyReadingsAreReported(t *testing.T) {
	readings, complete := Readings("inhouse", strings.Fields(strings.Repeat("-a b ", 50_000)+"drop"))
	if complete || len(readings) > maxReadings+maxDepth {
		t.Errorf("got %d readings, complete %v", len(readings), complete)
	}
	readings, complete = Readings("git", strings.Fields(strings.Repeat("-c a=b ", 30_000)+"push"))
	if !complete || !slices.Contains(readings, "push") {
		t.Errorf("known options made the readings incomplete, or hid the subcommand")
	}
}
