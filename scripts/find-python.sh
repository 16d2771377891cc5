#!/bin/sh
# Prints a working Python 3.12, or "3.12" for uv to download one. A pyenv shim for a version that
# is not selected fails and would stop uv's own search.
for python in python3.12 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12*/bin/python3.12; do
  "$python" -c 'import sys; print(sys.executable)' 2>/dev/null && exit
done
echo 3.12
