package config

import (
	"strings"
	"testing"
)

func TestHostPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, host string
		port          uint16
		want          bool
	}{
		{"Example.COM.", "example.com", 8443, true},
		{"example.com", "a.example.com", 443, false},
		{"*.example.com", "a.b.example.com", 443, true},
		{"*.example.com", "example.com", 443, false},
		{"*.example.com", "badexample.com", 443, false},
		{"example.com:443", "example.com", 22, false},
		{"[::1]:5432", "::1", 5432, true},
		{"[::ffff:127.0.0.1]:80", "127.0.0.1", 80, true},
	} {
		var p HostPattern
		if err := p.UnmarshalText([]byte(c.pattern)); err != nil || p.Matches(c.host, c.port) != c.want {
			t.Errorf("%s on %s:%d: want %t (%v)", c.pattern, c.host, c.port, c.want, err)
		}
	}
	for _, pattern := range []string{"", "*", "https://example.com", "example.com/a", "example.com:0", "a.*.com", "localhost", "127.0.0.1", "0.0.0.0", "*.localhost", "0x7f.1:80"} {
		_, err := Parse("config.json5", []byte(`{sandbox: {allowHosts: ["`+pattern+`"]}}`), Env{})
		if err == nil || !strings.Contains(err.Error(), "sandbox.allowHosts") {
			t.Errorf("%q: %v", pattern, err)
		}
	}
}

func FuzzCanonicalHostSettles(f *testing.F) {
	f.Add("Example.com.")
	f.Add("::FFFF:1.2.3.4")
	f.Fuzz(func(t *testing.T, host string) {
		once, ok := CanonicalHost(host)
		if twice, still := CanonicalHost(once); ok && (!still || twice != once || strings.ContainsAny(once, " /@%\n")) {
			t.Errorf("%q became %q, then %q", host, once, twice)
		}
	})
}

func TestEachNameOfThisMachineStandsForItsLoopback(t *testing.T) {
	for host, want := range map[string]string{
		"localhost": "127.0.0.1:3000", "app.localhost": "127.0.0.1:3000", "0.0.0.0": "127.0.0.1:3000", "127.0.0.2": "127.0.0.2:3000",
		"::": "[::1]:3000", "localhost.example.com": "", "10.0.0.1": "",
	} {
		address, local := HostPattern{Host: host, Port: 3000}.Loopback()
		if local != (want != "") || local && address.String() != want {
			t.Errorf("%s: got %s, %t", host, address, local)
		}
	}
}
