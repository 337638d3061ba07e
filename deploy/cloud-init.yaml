#cloud-config
# User data for each of three machines. Set the address of your copy of the archive, its
# checksum, the key and the machines' addresses.
#
# Any process on a machine can read its user data from the cloud's metadata service. Where that
# matters, as with --allow-commands, add the key from your secret store in runcmd.
packages: [curl]
write_files:
  - path: /run/wardrik/wardrik.env
    permissions: "0600"
    content: |
      WARDRIK_KEY=
      WARDRIK_JOIN=10.0.0.1,10.0.0.2,10.0.0.3
      WARDRIK_EXPECT=3
      WARDRIK_DATA=/var/lib/wardrik
      WARDRIK_METRICS=:4750
runcmd:
  - |
    set -eu
    archive=https://downloads.example.com/wardrik_linux_amd64.tar.gz
    checksum=FROM_SHA256SUMS
    cd "$(mktemp -d)"
    curl -fsSL --retry 5 -o wardrik.tar.gz "$archive"
    echo "$checksum  wardrik.tar.gz" | sha256sum -c
    tar -xzf wardrik.tar.gz --strip-components=1
    # The machine's own address is the one of WARDRIK_JOIN that it has.
    for address in $(hostname -I); do
      if grep ^WARDRIK_JOIN= /run/wardrik/wardrik.env | grep -qwF "$address"; then bind=$address; fi
    done
    echo "WARDRIK_BIND=${bind:?this machine is not in WARDRIK_JOIN}" >>/run/wardrik/wardrik.env
    sh deploy/node.sh install wardrikd /run/wardrik/wardrik.env
    rm -r /run/wardrik
