#!/usr/bin/env bash
# Has each file here judged by the program that reads it.
# It needs shellcheck, systemd-analyze, promtool, nginx and openssl, and changes nothing on the machine.
set -euo pipefail
cd "$(dirname "$0")"
PATH=$PATH:/usr/sbin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo "== shellcheck"
shellcheck ./*.sh
sed -n '/^runcmd:/,$s/^    //p' cloud-init.yaml | shellcheck --shell=sh -

echo "== systemd-analyze"
# The program has to exist, and a misspelt setting is only a warning.
sed 's|/usr/local/bin/wardrikd|/bin/true|' wardrik.service >"$scratch/wardrik.service"
if ! complaints=$(systemd-analyze verify "$scratch/wardrik.service" 2>&1) || [[ $complaints == *wardrik.service* ]]; then
	echo "$complaints"
	exit 1
fi
systemd-analyze security --offline=true --threshold=20 "$scratch/wardrik.service" | tail -n 1

echo "== promtool"
promtool check config prometheus.yml
promtool test rules alerts_test.yml

echo "== nginx"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=agents.example.com \
	-keyout "$scratch/privkey.pem" -out "$scratch/fullchain.pem" 2>/dev/null
cat >"$scratch/nginx.conf" <<END
pid $scratch/pid;
events {}
http {
	access_log off;
	$(for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path $scratch/$kind;"; done)
	$(sed -E "s#/etc/ssl/wardrik|/var/log/nginx#$scratch#; s#listen 443#listen unix:$scratch/socket#" nginx.conf)
}
END
nginx -t -e stderr -c "$scratch/nginx.conf"
