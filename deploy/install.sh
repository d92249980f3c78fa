#!/usr/bin/env bash
# Installs seld-edge as a service that starts at boot. Run it again to upgrade; settings and events are kept.
set -euo pipefail

usage="usage: sudo $0 [--device NAME] [--uninstall] [--root DIR]"
here=$(dirname "$(readlink -f "$0")")
root="" device="" uninstall=false

fail() { echo "error: $*" >&2; exit 1; }

while (($#)); do
    case $1 in
        --device) device=${2:?$usage}; shift ;;
        --root) root=$(readlink -m "${2:?$usage}"); root=${root%/}; shift ;;
        --uninstall) uninstall=true ;;
        -h | --help) echo "$usage"; exit ;;
        *) fail "unknown option $1; $usage" ;;
    esac
    shift
done
((EUID == 0)) || fail "this needs root; $usage"
umask 022

venv=$root/opt/seld-edge
cache=$root/var/cache/seld-edge
config=$root/etc/seld-edge/sensor.toml
unit=$root/etc/systemd/system/seld-edge.service
users=$root/etc/sysusers.d/seld-edge.conf
release=$root/etc/nv_tegra_release
python=${PYTHON:-/usr/bin/python3} # the one that has JetPack's TensorRT

if $uninstall; then
    if [[ -f $unit ]]; then
        [[ $root ]] || systemctl stop seld-edge
        systemctl --root "${root:-/}" --quiet disable seld-edge
    fi
    rm -rf "$venv" "$cache" "$unit" "$users" "$root/usr/local/bin/seld-run"
    [[ $root ]] || systemctl daemon-reload
    echo "Removed. Kept: $config, $root/var/lib/seld-edge and the user seld, who owns it."
    exit
fi

extras=live
if [[ -f $release ]]; then
    read -r major minor < <(sed -nE '1s/^# R([0-9]+) .*REVISION: ([0-9]+).*/\1 \2/p' "$release") \
        || fail "cannot read the JetPack version from $release"
    ((major * 100 + minor >= 3604)) || fail "Jetson Linux $major.$minor is too old; flash JetPack 6.1 or later"
    if [[ ! -x /usr/local/cuda/bin/nvcc ]] || ! "$python" -c 'import tensorrt' 2>/dev/null; then
        fail "CUDA or TensorRT is missing; run: sudo apt install nvidia-jetpack"
    fi
    extras=live,jetson
else
    echo "This is not a Jetson, so the sensor will run on the CPU."
fi
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' || fail "$python is older than Python 3.10"

packages=(libportaudio2 python3-venv)
[[ $extras == live ]] || packages+=(build-essential python3-dev)
if [[ ! $root ]] && ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -q
    DEBIAN_FRONTEND=noninteractive apt-get install -qy "${packages[@]}"
fi

echo "Installing into $venv; on a Jetson, pycuda takes some minutes to compile."
"$python" -m venv --system-site-packages "$venv"
PATH=/usr/local/cuda/bin:$PATH "$venv/bin/pip" install --quiet "$here/..[$extras]" \
    || fail "pip failed; see above, and check the network"
mkdir -p "$root/usr/local/bin" "$(dirname "$users")"
ln -sfn "$venv/bin/seld-run" "$root/usr/local/bin/seld-run"

printf '%s\n' 'u seld - "seld-edge sensor"' 'm seld audio' 'm seld video' 'm seld render' >"$users"
systemd-sysusers --root "${root:-/}" seld-edge.conf
IFS=: read -r _ _ uid gid _ < <(grep '^seld:' "$root/etc/passwd")
groups=$(grep -E '^(audio|video|render):' "$root/etc/group" | cut -d: -f3 | paste -sd,)
install -d -o "$uid" -g "$gid" -m 700 "$cache"
install -d -o "$uid" -g "$gid" -m 750 "$root/var/lib/seld-edge"

[[ -f $config ]] || install -D -m 644 "$here/sensor.toml" "$config"
if [[ $device ]]; then
    "$venv/bin/python" - "$config" "$device" <<'PYTHON'
import json, re, sys
from pathlib import Path
from seld.files import replacing

path, line = Path(sys.argv[1]), f"device = {json.dumps(sys.argv[2], ensure_ascii=False)}"
text, found = re.subn(r"(?m)^device\s*=.*", lambda _: line, path.read_text(encoding="utf-8"))
with replacing(path) as scratch:
    scratch.write_text(text if found else f"{line}\n{text}", encoding="utf-8")
PYTHON
fi
chown "0:$gid" "$config" && chmod 640 "$config" # it may hold a password

echo "Running the demo as the service's user, which on a Jetson builds and checks the engines."
(cd / && setpriv --reuid "$uid" --regid "$gid" --groups "$groups" env HOME="$cache" SELD_CACHE_DIR="$cache" \
    "$venv/bin/seld-run" --config "$config" --demo --format table --output -) \
    || fail "the demo failed; for the cause and its remedy, run: seld-run --check"

install -D -m 644 "$here/seld-edge.service" "$unit"
systemctl --root "${root:-/}" --quiet enable seld-edge
if [[ ! $root ]]; then
    systemctl daemon-reload
    systemctl restart --no-block seld-edge
fi
echo "Installed. Settings: $config. Events: journalctl -u seld-edge -o cat -f"
