package config

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Sandbox widens what bot sandbox can reach. It is read on the machine where the sandbox starts.
type Sandbox struct {
	AllowHosts []HostPattern `json:"allowHosts"`
	// Readable and Writable are absolute, start with ~/, or are relative to the project.
	Readable []string `json:"readable"`
	Writable []string `json:"writable"`
}

// HostPattern is a host, or with "*." in front every host below a domain.
type HostPattern struct {
	Host string
	// Port is zero for any port.
	Port uint16
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *HostPattern) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	invalid := fmt.Errorf(`%q is not a host; write "example.com", "*.example.com" or "example.com:8443"`, written)
	host, port, err := net.SplitHostPort(written)
	*p = HostPattern{}
	if err != nil {
		host = written
	} else if number, err := strconv.ParseUint(port, 10, 16); err == nil && number > 0 {
		p.Port = uint16(number)
	} else {
		return invalid
	}
	host, wild := strings.CutPrefix(host, "*.")
	host, ok := CanonicalHost(host)
	if !ok {
		return invalid
	}
	if wild {
		host = "*." + host
	}
	p.Host = host
	if _, local := p.Loopback(); local && p.Port == 0 {
		return fmt.Errorf(`%q would open every service on this machine; name the port, as in "127.0.0.1:5432"`, written)
	}
	return nil
}

// Matches reports whether the pattern covers a canonical host and a port.
func (p HostPattern) Matches(host string, port uint16) bool {
	domain, wild := strings.CutPrefix(p.Host, "*")
	return (p.Port == 0 || p.Port == port) && (host == p.Host || wild && strings.HasSuffix(host, domain))
}

// Loopback returns the address on this machine's loopback that the pattern stands for, if it stands for one.
func (p HostPattern) Loopback() (netip.AddrPort, bool) {
	ip, _ := netip.ParseAddr(p.Host)
	switch {
	case p.Host == "localhost" || strings.HasSuffix(p.Host, ".localhost") || ip == netip.IPv4Unspecified():
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case ip == netip.IPv6Unspecified():
		ip = netip.IPv6Loopback()
	}
	return netip.AddrPortFrom(ip, p.Port), ip.IsLoopback()
}

// CanonicalHost returns the one spelling of a host name or an IP address. It refuses a name that
// ends in a number, such as 0x7f.1, which some resolvers would read as an address.
func CanonicalHost(host string) (string, bool) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String(), ip.Zone() == ""
	}
	const maxName = 253
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	labels := strings.Split(host, ".")
	for _, label := range labels {
		if label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", false
		}
	}
	last := labels[len(labels)-1]
	numeric := strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x")
	return host, len(host) <= maxName && !numeric
}
