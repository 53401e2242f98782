#!/bin/sh
# What `make dist` runs: dist.sh VERSION FOLDER OS/ARCH... -- GO BUILD COMMAND...
set -eu
umask 022

version=$1 out=$2 platforms=
shift 2
while [ "$1" != -- ]; do
  platforms="$platforms $1"
  shift
done
shift

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out" "$work/out"

# licences prints the licence of Go and of every module that is linked in.
licences() {
  cat packaging/NOTICE
  {
    echo "go $(go env GOVERSION) $(go env GOROOT)"
    go list -tags goolm -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/bot | sort -u
  } | while read -r module release folder; do
    printf '\n======== %s %s ========\n\n' "$module" "$release"
    texts=$(find "$folder/" -maxdepth 1 -type f ! -name '*.go' \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort)
    # Homebrew keeps Go's licence one folder up.
    [ -n "$texts" ] || [ "$module" != go ] || texts=$folder/../LICENSE
    [ -n "$texts" ] || { echo "$module has no licence file in $folder" >&2; exit 1; }
    echo "$texts" | while read -r text; do cat "$text"; done
  done
}

# deb packs the archive's folder $1 for Debian.
deb() {
  root=$work/deb-$GOARCH
  mkdir -p "$root/DEBIAN" "$root/etc/approvalbot" "$root/usr/bin" "$root/usr/lib/systemd/system" "$root/usr/share/doc/approvalbot"
  install -m 755 "$1/bot" "$root/usr/bin/"
  install -m 644 "$1/THIRD_PARTY_LICENSES" "$root/usr/share/doc/approvalbot/copyright"
  cp -R "$1/docs" "$1/configs" "$root/usr/share/doc/approvalbot/"
  install -m 644 packaging/deb/approvalbot.service "$root/usr/lib/systemd/system/"
  install -m 640 packaging/deb/config.json5 "$root/etc/approvalbot/"
  install -m 755 packaging/deb/postinst packaging/deb/prerm packaging/deb/postrm "$root/DEBIAN/"
  echo /etc/approvalbot/config.json5 >"$root/DEBIAN/conffiles"

  # A Debian version starts with a digit. Commits after a tag sort after it, and a prerelease before.
  case $version in
    v[0-9]*.* | [0-9]*.*) number=${version#v} ;;
    *) number=0.0.0+$version ;;
  esac
  number=$(echo "$number" | sed -E 's/-([0-9]+-g[0-9a-f]+)/+\1/; s/-dirty$/+dirty/; s/^([0-9.]+)-/\1~/; s/-/./g')
  sed "s/@VERSION@/$number/; s/@ARCH@/$GOARCH/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" packaging/deb/control >"$root/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$work/out/approvalbot_${number}_$GOARCH.deb" >/dev/null
}

for platform in $platforms; do
  export GOOS="${platform%/*}" GOARCH="${platform#*/}"
  name=approvalbot_${version}_${GOOS}_$GOARCH
  echo "building $name"
  mkdir "$work/$name"
  "$@" -o "$work/$name/bot" ./cmd/bot
  licences >"$work/$name/THIRD_PARTY_LICENSES"
  echo "$version" >"$work/$name/VERSION"
  cp -R docs configs "$work/$name/"
  chmod -R a+rX "$work/$name"
  tar -C "$work" --owner=0 --group=0 --numeric-owner -czf "$work/out/$name.tar.gz" "$name"
  if [ "$GOOS" = linux ]; then
    if command -v dpkg-deb >/dev/null; then deb "$work/$name"; else echo "no .deb for $platform: dpkg-deb is not installed" >&2; fi
  fi
done

sum='shasum -a 256'
command -v shasum >/dev/null || sum=sha256sum
(cd "$work/out" && $sum approvalbot_* >SHA256SUMS)
mv "$work"/out/* "$out/"
cat "$out/SHA256SUMS"
