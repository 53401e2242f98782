package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"approvalbot/core/config"
)

// destination is a host and a port in their one spelling, so that a rule, a grant and a card all mean the same place.
type destination struct {
	host string
	port uint16
}

func (d destination) String() string { return net.JoinHostPort(d.host, strconv.Itoa(int(d.port))) }

func parseDestination(host, port string) (destination, error) {
	number, err := strconv.ParseUint(port, 10, 16)
	name, ok := config.CanonicalHost(host)
	if err != nil || number == 0 || !ok {
		return destination{}, fmt.Errorf("%.80q is not a host and a port", net.JoinHostPort(host, port))
	}
	return destination{name, uint16(number)}, nil
}

// notPublic are the ranges that netip counts as global although they lead to no public host: "this network",
// carrier-grade NAT, protocol and benchmark ranges, Azure's host agent, and the IPv6 forms that carry an IPv4 address.
const notPublic = "0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 168.63.129.16/32 ::/96 64:ff9b:1::/48 2001::/32 2002::/16 fec0::/10"

// isLocal reports whether an address belongs to this machine or to a private network.
func isLocal(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:])) // where NAT64 leads
	}
	if !ip.IsGlobalUnicast() || ip.IsPrivate() {
		return true
	}
	for prefix := range strings.FieldsSeq(notPublic) {
		if netip.MustParsePrefix(prefix).Contains(ip) {
			return true
		}
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}

// knownLocal reports whether a host is local without asking a name server, since a lookup would carry the name out of the sandbox.
func knownLocal(ctx context.Context, host string) bool {
	offline := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }}
	ips, _ := offline.LookupNetIP(ctx, "ip", host) // most names are in no hosts file
	return strings.HasSuffix("."+host, ".localhost") || slices.ContainsFunc(ips, isLocal)
}

func errLocal(d destination) error {
	return fmt.Errorf("it is a local or private address. To reach it, the user adds %q to sandbox.allowHosts", d)
}
