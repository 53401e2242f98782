package programs

import (
	"strings"

	"approvalbot/core/policy/argv"
)

// FilterFlags returns the flags of a text filter that only shape its output: none opens a file or starts a program.
// The safe bins and the preset each add the few that they alone accept. The result is empty for any other program.
func FilterFlags(name string) argv.Spec {
	f := strings.Fields
	switch name {
	case "cut":
		return argv.Spec{
			Bool:  f("-n -s -z --complement --only-delimited --zero-terminated"),
			Value: f("-b -c -d -f --bytes --characters --delimiter --fields --output-delimiter"),
		}
	case "uniq":
		return argv.Spec{
			Bool:     f("-c -d -D -i -u -z --count --repeated --ignore-case --unique --zero-terminated"),
			Value:    f("-f -s -w --skip-fields --skip-chars --check-chars"),
			Optional: f("--all-repeated --group"),
		}
	case "head", "tail":
		return argv.Spec{Bool: f("-q -v -z --quiet --silent --verbose --zero-terminated --help --version"), Value: f("-c -n --bytes --lines"), Numbers: true}
	case "tr":
		return argv.Spec{Bool: f("-c -C -d -s -t --complement --delete --squeeze-repeats --truncate-set1")}
	case "wc":
		return argv.Spec{Bool: f("-c -l -L -m -w --bytes --chars --lines --max-line-length --words --help --version")}
	case "grep":
		return argv.Spec{
			Bool: f(`-a -b -c -E -F -G -h -H -i -I -l -L -n -o -P -q -s -T -U -v -w -x -z -Z --basic-regexp --binary
				--byte-offset --count --extended-regexp --files-with-matches --files-without-match --fixed-strings
				--ignore-case --initial-tab --invert-match --line-buffered --line-number --line-regexp --no-filename
				--no-group-separator --no-ignore-case --no-messages --null --null-data --only-matching --perl-regexp
				--quiet --silent --text --with-filename --word-regexp --help --version`),
			Value: f(`-A -B -C -e -m --after-context --before-context --binary-files --exclude --exclude-dir
				--group-separator --include --label --max-count --regexp`),
			Optional: f("--color --colour"),
			Numbers:  true,
		}
	case "sort":
		return argv.Spec{
			Bool: f(`-b -c -C -d -f -g -h -i -M -n -r -R -s -u -V -z --dictionary-order --general-numeric-sort
				--human-numeric-sort --ignore-case --ignore-leading-blanks --ignore-nonprinting --month-sort --numeric-sort
				--random-sort --reverse --stable --unique --version-sort --zero-terminated --help --version`),
			Value:    f("-k -t --field-separator --key --sort"),
			Optional: f("--check"),
		}
	}
	return argv.Spec{}
}
