package setting

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Validate reports what decoding alone cannot, naming the key below tools.exec.
func (c ExecConfig) Validate() error {
	var errs []error
	check := func(err error, key string, index any) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s[%v]: %w", key, index, err))
		}
	}
	for i, entry := range c.Allowlist {
		check(CheckPattern(entry.Pattern), "allowlist", i)
	}
	for i, entry := range c.Denylist {
		check(CheckPattern(entry.Pattern), "denylist", i)
	}
	for i, name := range c.SafeBins {
		if name == "" || strings.ContainsAny(name, "/ ") {
			check(fmt.Errorf("%q is not a program's bare name; put its folder in safeBinTrustedDirs", name), "safeBins", i)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.SafeBinProfiles)) {
		check(c.SafeBinProfiles[name].validate(), "safeBinProfiles", name)
	}
	for i, dir := range c.WritableDirs {
		if dir == "" || strings.ContainsAny(dir, "*?") {
			check(fmt.Errorf("%q is not a folder; write it like build or /tmp/logs, which covers all below it", dir), "writableDirs", i)
		}
	}
	return errors.Join(errs...)
}

func (p Profile) validate() error {
	if p.MinPositional < 0 || p.MaxPositional < p.MinPositional {
		return errors.New("minPositional must be between 0 and maxPositional, which is 0 when unset")
	}
	for _, flag := range slices.Concat(p.AllowedValueFlags, p.DeniedFlags) {
		short, long := len(flag) == 2 && flag[0] == '-' && flag != "--", len(flag) > 2 && strings.HasPrefix(flag, "--")
		if !short && !long || strings.ContainsAny(flag, "= ") {
			return fmt.Errorf("%q is not a flag; write it like -n or --limit", flag)
		}
	}
	return nil
}

// CheckPattern refuses a pattern for a program that could never match one.
func CheckPattern(pattern Glob) error {
	s := string(pattern)
	if err := new(Glob).UnmarshalText([]byte(s)); err != nil {
		return err
	}
	if !strings.Contains(s, "/") && strings.ContainsAny(s, " \t") {
		return fmt.Errorf("the pattern %q has a space in it; a pattern names only the program, and argPattern matches its arguments", s)
	}
	if strings.Contains(s, "/") && !strings.HasPrefix(s, "~/") && !strings.ContainsAny(s[:1], "/*{") {
		return fmt.Errorf("the pattern %q is a relative path; start it with /, ~/ or **/", s)
	}
	return nil
}
