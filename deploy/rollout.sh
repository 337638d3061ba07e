#!/usr/bin/env bash
# Installs or upgrades a cluster over SSH, one machine at a time, and stops at the first that fails.
set -euo pipefail

usage() {
	cat >&2 <<'END'
usage: WARDRIK_KEY=... rollout.sh install BINARY MACHINE...
       rollout.sh upgrade BINARY MACHINE...

BINARY is wardrikd, built for the machines. A MACHINE is [USER@]HOST, as ssh takes it, with
=IP after it unless HOST is its private address. USER is root, or may sudo with no password.

With WARDRIK_JOIN set, install adds the machines to that cluster, and forms no new one.
PATIENCE is how many seconds to wait for a node: 300 by default.
END
	exit 2
}

fail() {
	echo "rollout.sh: $*" >&2
	exit 1
}

# on runs node.sh on a machine. The key travels among the files, so that ps shows it on neither side.
on() {
	local machine=${1%=*} action=$2
	shift 2
	# shellcheck disable=SC2029 # the action and the patience are this script's own
	COPYFILE_DISABLE=1 tar -C "$files" -cf - node.sh wardrik.service "$@" | ssh -- "$machine" "
		dir=\$(mktemp -d) && trap 'rm -rf \"\$dir\"' EXIT && cd \"\$dir\" && tar -xmf - &&
		\$([ \$(id -u) = 0 ] || echo sudo -n) env PATIENCE=$patience sh node.sh $action $*" ||
		fail "stopped at $machine, and went on to no other machine"
}

address_of() {
	local address=${1##*[=@]}
	[[ $address =~ ^([0-9]+(\.[0-9]+){3}|[0-9a-fA-F]*:[0-9a-fA-F:]+)$ ]] || fail "$1 has no IP address: write it as ${1%=*}=10.0.0.1"
	echo "$address"
}

write_settings() {
	local line
	while IFS= read -r line || [[ $line ]]; do
		case $line in
		WARDRIK_KEY=*) echo "WARDRIK_KEY=$WARDRIK_KEY" ;;
		WARDRIK_BIND=*) echo "WARDRIK_BIND=$1" ;;
		WARDRIK_JOIN=*) echo "WARDRIK_JOIN=$2" ;;
		WARDRIK_EXPECT=*) echo "WARDRIK_EXPECT=$3" ;;
		*) printf '%s\n' "${line%$'\r'}" ;;
		esac
	done <"$here/wardrik.env" >"$files/wardrik.env"
}

install_all() {
	local machine join='' expect=$#
	[[ ${WARDRIK_KEY:-} ]] || fail "set WARDRIK_KEY to the cluster's key, or to a new one from wardrikd keygen"
	for machine; do join+=${join:+,}$(address_of "$machine"); done
	if [[ ${WARDRIK_JOIN:-} ]]; then join=$WARDRIK_JOIN expect=''; fi
	for machine; do
		echo "installing on ${machine%=*}"
		write_settings "$(address_of "$machine")" "$join" "$expect"
		on "$machine" install wardrikd wardrik.env
	done
	for machine; do on "$machine" wait; done
}

upgrade_all() {
	local machine
	for machine; do
		echo "upgrading ${machine%=*}"
		on "$machine" upgrade wardrikd
	done
}

[[ $# -ge 3 && ($1 == install || $1 == upgrade) ]] || usage
[[ -f $2 ]] || fail "there is no binary at $2"
patience=${PATIENCE:-300}
[[ $patience =~ ^(0|[1-9][0-9]*)$ ]] || fail "PATIENCE takes a number of seconds"
here=$(dirname "$0")
files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
cp "$here/node.sh" "$here/wardrik.service" "$files"
cp "$2" "$files/wardrikd"
"$1_all" "${@:3}"
