#!/bin/sh
# Makes the users, folders and configuration on this machine, and starts nothing. Safe to repeat.
# With DESTDIR, it does so below that folder.
set -eu
umask 022
cd "$(dirname "$0")"

kind=${1:-}
root=${DESTDIR:-}
fail() { echo "$1" >&2; exit 1; }
[ "$kind" = compose ] || [ "$kind" = systemd ] || fail "usage: deploy/install.sh compose|systemd"
[ "$(id -u)" = 0 ] || fail "install.sh makes users and folders, so run it as root."

replace() { install -D -m "$1" "$2" "$root$3"; }
keep() { [ -e "$root$3" ] || replace "$@"; }

replace 644 sysusers.conf /etc/sysusers.d/peerwall.conf
systemd-sysusers --root="$root/" peerwall.conf
# sysusers takes another number, without failing, where one is in use.
grep '^u ' sysusers.conf | while read -r _ name number _; do
    grep -q "^$name:[^:]*:$number:$number:" "$root/etc/passwd" ||
        fail "The user $name and its group must have the number $number. Free that number, or remove the user."
done
replace 644 tmpfiles.conf /etc/tmpfiles.d/peerwall.conf
systemd-tmpfiles --root="$root/" --create peerwall.conf

keep 600 honcho.env.example /opt/hermes-deploy/secrets/honcho.env
keep 600 etc/console.env /etc/peerwall/console.env
keep 600 etc/broker.env /etc/peerwall/broker.env
keep 644 etc/keeper.toml /etc/peerwall/keeper.toml
keep 644 etc/nginx/operators.conf /etc/peerwall/nginx/operators.conf
replace 644 etc/nginx/nginx.conf /etc/peerwall/nginx/nginx.conf
replace 644 etc/redis.conf /etc/peerwall/redis.conf
replace 644 "$kind/local.conf" /etc/peerwall/nginx/local.conf
replace 755 "$kind/peerwall" /usr/local/sbin/peerwall

if [ "$kind" = compose ]; then
    replace 644 compose/compose.yaml /etc/peerwall/compose.yaml
else
    for unit in systemd/*.service systemd/*.target systemd/*.d/*; do
        replace 644 "$unit" "/etc/systemd/system/${unit#systemd/}"
    done
fi
