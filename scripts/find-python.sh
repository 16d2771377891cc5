#!/bin/sh
# Prints the path of a working Python 3.12, or "3.12" so that uv downloads one. uv's own search is
# not used, because it stops at a pyenv shim that fails when its version is not selected.
for python in python3.12 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12*/bin/python3.12; do
  "$python" -c 'import sys; print(sys.executable)' 2>/dev/null && exit
done
echo 3.12
