package preset

import (
	"slices"
	"strings"
)

func findProfile() profile {
	return profile{
		names: "find", parse: findExpression,
		bools: `( ) ! , -not -a -and -o -or -true -false -empty -readable -writable -executable -nouser -nogroup -depth
			-xdev -mount -daystart -noleaf -prune -quit -print -print0 -ls`,
		values: `-name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -ilname -type -size -perm
			-maxdepth -mindepth -mtime -mmin -atime -amin -ctime -cmin -newermt -newerat -newerct -user -group -uid -gid
			-links -inum -printf -newer -anewer -cnewer -samefile`,
		accept: []string{"", ". -name -delete", "src lib ( -type f -o -empty ) -not -path ./.git/* -print0", ". -newer a"},
		refuse: []string{
			". -delete", ". -exec ls {} ;", ". -execdir ls {} +", ". -ok ls ;", ". -fprint a", ". -fprintf a %p", ". -fls a",
			"-L .", ". -follow", "-files0-from a", ". -name", ". -name a /etc",
		},
	}
}

// findExpression accepts starting points followed by tests and by the actions that print.
func findExpression(c *invocation) *Refusal {
	spec, i := &c.profile.spec, 0
	for ; i < len(c.texts) && !strings.HasPrefix(c.texts[i], "-") && c.texts[i] != "(" && c.texts[i] != "!"; i++ {
		c.read(i, Names)
	}
	if i == 0 {
		c.use.Reads = append(c.use.Reads, Read{Arg: -1, Path: ".", Access: Names})
	}
	for ; i < len(c.texts); i++ {
		word := c.texts[i]
		switch {
		case slices.Contains(spec.Bool, word):
		case !slices.Contains(spec.Value, word):
			return refuse(i, word+" is not a find test, nor an action that only prints")
		case i+1 == len(c.texts):
			return refuse(i, word+" needs a value")
		default:
			i++
			if strings.HasSuffix(word, "newer") || word == "-samefile" {
				if c.args[i].Glob {
					return refuse(i, word+" needs exactly one file")
				}
				c.read(i, Names)
			}
		}
	}
	return nil
}
