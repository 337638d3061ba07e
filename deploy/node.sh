#!/bin/sh
# Installs or upgrades Wardrik on this machine. Run it as root; rollout.sh does so over SSH.
#
#   node.sh install BINARY ENV_FILE   installs the service, and starts it without waiting
#   node.sh upgrade BINARY            restarts it on BINARY, if the cluster can spare the node
#   node.sh wait                      returns once the node has caught up with a quorum
set -eu

here=$(dirname "$0")
program=/usr/local/bin/wardrikd
settings=/etc/wardrik/wardrik.env
patience=${PATIENCE:-300}

fail() {
	echo "$(uname -n): $*" >&2
	exit 1
}

setting() { sed -n "s/^$1=//p" "$settings" | tr -d "\r\"'" | tail -n 1; }

state() { systemctl show --property=SubState --value wardrik; }

# metric prints one of the node's metrics, or nothing if the node does not answer.
metric() { curl -sg --noproxy '*' --max-time 5 "http://$metrics/metrics" | sed -n "s/^wardrik_$1 //p"; }

find_metrics() {
	[ -f "$settings" ] || fail "Wardrik is not installed: there is no $settings"
	command -v curl >/dev/null || fail "install curl"
	metrics=$(setting WARDRIK_METRICS) bind=$(setting WARDRIK_BIND)
	case $bind in *:*) bind="[$bind]" ;; esac
	case $metrics in
	'') fail "set WARDRIK_METRICS in $settings and restart the node, so that its health can be read" ;;
	:*) metrics=${bind:-127.0.0.1}$metrics ;;
	esac
}

# A drained node is never ready, so this asks only that it has caught up.
caught_up() { [ "$(metric in_touch)" = 1 ]; }

# A node that is not serving is spared already, but one that runs and shows no metrics may well be serving.
# One or two voters never have one to spare.
spared() {
	case $(metric in_touch) in
	0) ;;
	1) [ "$(metric raft_voters)" -lt 3 ] || [ "$(metric failures_tolerated)" -ge 1 ] ;;
	*) [ "$(state)" != running ] ;;
	esac
}

started() {
	if [ "$(state)" = auto-restart ]; then
		journalctl --unit=wardrik --lines=8 --output=cat --no-pager >&2
		fail "the node exited as it started"
	fi
	caught_up
}

eventually() {
	deadline=$(($(date +%s) + patience))
	until "$1"; do
		[ "$(date +%s)" -lt "$deadline" ] || fail "$2"
		sleep 1
	done
}

# stage proves that a binary runs here, before it replaces anything.
stage() {
	install -m 0755 "$1" "$program.new"
	"$program.new" version | grep -q "^wardrikd " || {
		rm "$program.new"
		fail "that binary does not run on $(uname -sm)"
	}
}

activate() {
	if [ -f "$program" ] && ! cmp -s "$program" "$program.new"; then ln -f "$program" "$program.previous"; fi
	mv "$program.new" "$program"
	install -m 0644 "$here/wardrik.service" /etc/systemd/system/wardrik.service
	systemctl daemon-reload
}

install_node() {
	if [ -f "$settings" ] && ! cmp -s "$2" "$settings"; then
		fail "$settings is there already and differs: use upgrade, or remove it to start again"
	fi
	if [ -f "$program" ] && ! cmp -s "$1" "$program" && [ "$(state)" = running ]; then
		fail "the node is running another binary: use upgrade"
	fi
	stage "$1"
	id wardrik >/dev/null 2>&1 || useradd --system --user-group --home-dir /var/lib/wardrik --shell /usr/sbin/nologin wardrik
	[ -f "$settings" ] || install -D -m 0600 "$2" "$settings"
	activate
	systemctl enable --quiet wardrik
	systemctl start --no-block wardrik
}

await_node() {
	find_metrics
	eventually started "the node has not caught up after $patience s; journalctl -u wardrik says why"
	echo "$(uname -n): serving with $("$program" version)"
}

upgrade_node() {
	find_metrics
	stage "$1"
	eventually spared "the cluster would lose its quorum without this node, or $metrics does not say, so it was left running; see wardrikd status"
	activate
	# Stopping waits for the handover. Starting would wait for ever for a node that is never ready.
	systemctl stop wardrik
	systemctl start --no-block wardrik
	await_node
}

case ${1:-}:$# in
install:3) install_node "$2" "$3" ;;
upgrade:2) upgrade_node "$2" ;;
wait:1) await_node ;;
*) fail "usage: node.sh install BINARY ENV_FILE | upgrade BINARY | wait" ;;
esac
