#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing: a compiler for the messages, and EGL for
# MuJoCo. With --tests, installs the programs that the tests run instead.
set -eu
packages="g++ python3-venv libegl1 libgl1 libgl1-mesa-dri libegl-mesa0 libglib2.0-0"
if [ "${1:-}" = --tests ]; then
  packages="iproute2 xvfb xdotool"
  command -v chromium >/dev/null || command -v google-chrome >/dev/null || packages="$packages chromium"
fi
if ! command -v apt-get >/dev/null; then
  echo "No apt-get here: make sure that you have the equivalents of: $packages"
  exit
fi
# --simulate resolves renamed packages too, and needs no root.
# shellcheck disable=SC2086
if plan=$(apt-get --simulate --no-upgrade --no-install-recommends install $packages 2>/dev/null) &&
  ! echo "$plan" | grep -q '^Inst'; then
  exit
fi
sudo=sudo
[ "$(id -u)" != 0 ] || sudo=
echo "Installing: $packages"
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-upgrade --no-install-recommends $packages >/dev/null
