#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing, and says so. Each argument is a file with one package a
# line. "PACKAGE COMMAND" also counts as installed if COMMAND is on the PATH; "PACKAGE?" is left out if the
# distribution has no such package.
set -eu

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | sort -u)" = installed ]
}

missing=$(sed 's/#.*//' "$@" | sort -u | while read -r package command; do
    if [ -z "$package" ] || is_installed "${package%\?}"; then continue; fi
    if [ -n "$command" ] && command -v "$command" >/dev/null; then continue; fi
    printf '%s ' "$package"
done)
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. If the next step fails, install what Debian calls: $missing" >&2
    exit 0
fi
as_root=
if [ "$(id -u)" != 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. Run as root: apt-get install $(echo "$missing" | tr -d '?')" >&2
        exit 1
    fi
    as_root=sudo
fi

apt_get() {
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

echo "Installing with ${as_root:+sudo }apt-get: $(echo "$missing" | tr -d '?')"
apt_get update || echo "apt-get update failed; trying the package lists that are here" >&2
set -f --
for package in $missing; do
    case $package in
    *\?) if ! apt-cache show "${package%\?}" >/dev/null 2>&1; then continue; fi ;;
    esac
    set -- "$@" "${package%\?}"
done
apt_get install -y --no-install-recommends "$@" >/dev/null
