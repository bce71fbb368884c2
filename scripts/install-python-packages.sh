#!/bin/sh
# Installs a requirements file in .venv, unless that was done since the file last changed. The environment also sees
# the system's packages, so that a PyTorch, CuPy or JAX that is installed there gets tested.
set -eu
requirements=$1
record=.venv/installed-$(echo "$requirements" | tr / -)

if cmp -s "$requirements" "$record" && [ -x .venv/bin/python3 ]; then exit 0; fi
echo "Installing in .venv with pip: $(sed 's/#.*//' "$requirements" | xargs)"
.venv/bin/python3 -m pip --version >/dev/null 2>&1 || python3 -m venv --clear --system-site-packages .venv
.venv/bin/python3 -m pip install --quiet --disable-pip-version-check -r "$requirements"
cp "$requirements" "$record"
